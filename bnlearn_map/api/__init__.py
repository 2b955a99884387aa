"""The labelled objects that users hold."""
