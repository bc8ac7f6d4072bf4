# A point estimate has no evidence, so it is compared by its leave-one-out scores alone.
model:
  _target_: modelcomp.Ridge
  basis: {_target_: modelcomp.Polynomial, degree: "${degree}"}
  penalty: ${penalty}
  standardise: true
grid:
  degree: [1, 3, 6, 10, 20]
  # null chooses it by cross-validation.
  penalty: [null]
