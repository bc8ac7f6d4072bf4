model:
  _target_: modelcomp.Line
  outliers: true
  scatter: ${scatter}
  units: ${units}
  effort: ${effort}
  seed: ${seed}
