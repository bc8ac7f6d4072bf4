# In the units of y, so they must be given: prior.precision=... prior.shape=... prior.rate=...
_target_: modelcomp.NormalGamma
mean: 0.0
precision: ???
shape: ???
rate: ???
