"""Gaussian-process regression: kernels, three solvers, and the integral over hyperparameters."""
