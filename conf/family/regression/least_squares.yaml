# A point estimate has no evidence, so it is compared by its leave-one-out scores alone.
model:
  _target_: modelcomp.LeastSquares
  basis: {_target_: modelcomp.Polynomial, degree: "${degree}"}
grid:
  degree: [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16]
