"""Bins for numeric columns."""
