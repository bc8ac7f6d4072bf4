"""Sparse Bayesian learning: one prior variance for each weight, most of them zero."""
