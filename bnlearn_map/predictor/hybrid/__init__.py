"""Inference in networks that have numeric variables."""
