# Both precisions are in the units of y, so they must be given: prior.weight=... prior.noise=...
_target_: modelcomp.FixedPrecisions
weight: ???
noise: ???
