"""Probability tables and inference on a mixture of networks, on integers only."""
