# @package _global_
defaults:
  - /data: table
  - _self_

# With no data.path, a simulated table is used.
data:
  # The column to explain, by name or position. A column called y needs no naming.
  y: null
  # The candidate predictors, as [a,b]; by default every other column. Text enters as one group.
  x: null
  # Predictors that are in every subset.
  always: null
  # Numeric codes to treat as categories.
  categories: null
  # A table of new rows at which to predict.
  predict: null

# "uniform": subsets are equally likely before the data. "beta-binomial": their sizes are.
model_prior: uniform
# Of the Zellner–Siow prior.
scale: 1.0
# How many of the most probable subsets are listed.
top: 100
# enumerate, sample, or auto, which samples past 25 predictors.
method: auto

hydra:
  sweeper:
    params:
      family: linear
