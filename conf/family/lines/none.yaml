model:
  _target_: modelcomp.NoLine
  units: ${units}
