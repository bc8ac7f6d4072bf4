# @package _global_
defaults:
  - /data: outlines
  - _self_

data:
  # Keep only the outlines with this label; several as [a,b].
  only: null

# How many outlines to train on and to test. null divides them in half.
n_train: null
n_test: null
# The share of each test outline that is hidden, in one run of points, at every position in turn.
hidden: 0.1
# Further shares, at which each family's most probable model is scored.
also_hidden: [0.05, 0.2, 0.3]
# The report draws completions of test outlines with these words in their names, if there are any.
examples: [camel, horse, elephant, giraffe, kangaroo, rooster, dog, cow]

hydra:
  sweeper:
    params:
      family: >-
        polynomial,gaussian,sigmoid,fourier,fourier_decay,isotropic,full,stationary,matern,
        low_rank,shrunk,heavy_tailed,walk,network,interpolation
