model:
  _target_: modelcomp.regression.subsets.model.Subsets
  prior: {_target_: modelcomp.ZellnerSiow, scale: "${scale}"}
  top: ${top}
  method: ${method}
  seed: ${seed}
