"""Compilation of kernels. Every use of numba's private interfaces is in this package."""
