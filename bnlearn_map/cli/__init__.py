"""The learn-structure command."""
