# @package _global_
defaults:
  - /data: table
  - /prior: hierarchical
  - _self_

data:
  # Columns, by name or position; several as [a,b]. A table of two numeric columns needs neither.
  x: null
  y: null
  # Known error bars: a column, or one for each y.
  sigma: null
  # Whether to fit against log10 of x, as when doses span decades.
  log_x: false
  # Where to predict: values of x separated by commas, or a table that has the x columns.
  predict: null

# Of the Fourier and seasonal families, in the units of x; for dates, in years or as a duration
# like 24h or 7D. null searches for it, and [shortest,longest] searches that range.
period: null
# Leave-one-out scores use every row, or this many drawn at random if there are more.
loo: 5000
# A number adds K-fold scores, from real refits.
folds: null
# How many of the most probable models get a file of posterior draws for ArviZ.
arviz: 3

hydra:
  sweeper:
    params:
      family: polynomial,gaussian,sigmoid,fourier,seasonal,gp
