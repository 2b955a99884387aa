"""Inference kernels for a mixture of networks."""
