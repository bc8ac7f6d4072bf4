model:
  _target_: modelcomp.Line
  count: ${count}
  scatter: ${scatter}
  units: ${units}
  effort: ${effort}
  seed: ${seed}
grid:
  count: [2, 3]
