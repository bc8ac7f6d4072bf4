# @package _global_
# data=outlines clusters outlines, by default the shipped animals.
defaults:
  - /data: table
  - _self_

data:
  # The columns to cluster, as [a,b,c]. By default x and y if given, or else all numeric columns.
  columns: null
  x: null
  y: null
  # A column of known classes. The models never see it; the report sets it beside the clusters.
  label: null

# "spread": each column is measured in its own standard deviation. "common": they share a unit.
units: spread
# How many principal components stand for an outline.
components: 6
# Of the evidence: sampled, variational, or auto, which samples small problems.
method: auto
# Scales the number of particles behind a sampled evidence.
effort: 1

hydra:
  sweeper:
    params:
      family: spherical,diagonal,full
