# The lecture's data for experiment=regression: sin(2πx) at even steps on [0, 1], plus noise.
points: 25
noise: 0.3
