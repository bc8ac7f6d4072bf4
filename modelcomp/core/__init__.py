"""The numerical core: evidence, the spectral engine, quadrature, Gaussian conditioning."""
