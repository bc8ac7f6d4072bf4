"""Generative models of points: lines, outliers and clusters."""
