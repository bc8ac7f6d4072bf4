model:
  _target_: modelcomp.Line
  count: ${count}
  outliers: ${outliers}
  scatter: ${scatter}
  units: ${units}
  effort: ${effort}
  seed: ${seed}
grid:
  count: [2, 3]
  outliers: [false, true]
