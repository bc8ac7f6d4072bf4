# @package _global_

# Simulated data sets for each generating model, in the matrix of recoveries.
repeats: 100

hydra:
  sweeper:
    params:
      family: polynomial
