model:
  _target_: modelcomp.Clusters
  count: ${count}
  covariance: diagonal
  units: ${units}
  method: ${method}
  effort: ${effort}
  seed: ${seed}
grid:
  count: [1, 2, 3, 4, 5, 6, 7, 8]
