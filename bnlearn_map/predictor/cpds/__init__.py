"""Conditional probability distributions (CPDs), and fitting them."""
