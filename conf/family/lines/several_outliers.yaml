model:
  _target_: modelcomp.Line
  count: ${count}
  outliers: true
  scatter: ${scatter}
  units: ${units}
  effort: ${effort}
  seed: ${seed}
grid:
  count: [2]
