model:
  _target_: modelcomp.Regression
  basis: {_target_: modelcomp.GaussianBasis, count: "${count}", width: "${width}"}
  prior: ${prior}
grid:
  count: [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 28, 40]
  # In spacings of the centres. The evidence averages over an inner list, and a flat list sweeps.
  width: [[0.5, 1, 2]]
