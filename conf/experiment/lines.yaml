# @package _global_
defaults:
  - /data: table
  - _self_

data:
  # Columns, by name or position. A table of two numeric columns needs neither.
  x: null
  y: null
  # Columns of known error bars (standard deviations), and of the correlation of the two errors.
  sigma_x: null
  sigma_y: null
  correlation: null

# Without error bars, what makes a distance. "common": x and y share a unit. "spread": each is
# measured in its own standard deviation.
units: common
# With error bars, whether the points also have an unknown scatter of their own.
scatter: false
# Scales the number of draws behind a sampled evidence.
effort: 1

hydra:
  sweeper:
    params:
      family: none,line,outliers,several,several_outliers
