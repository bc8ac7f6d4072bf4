"""Shape models that are not Gaussian, built on small neural networks."""
