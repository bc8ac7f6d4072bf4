model:
  _target_: modelcomp.Regression
  basis: {_target_: modelcomp.Polynomial, degree: "${degree}"}
grid:
  degree: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
