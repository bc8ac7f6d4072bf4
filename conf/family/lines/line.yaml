model:
  _target_: modelcomp.Line
  scatter: ${scatter}
  units: ${units}
  seed: ${seed}
