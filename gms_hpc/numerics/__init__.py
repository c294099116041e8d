"""Numerical kernels on plain arrays, with no domain objects."""
