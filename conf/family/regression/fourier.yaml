model:
  _target_: modelcomp.Regression
  basis: {_target_: modelcomp.FourierBasis, harmonics: "${harmonics}", period: "${period}"}
  prior: ${prior}
grid:
  harmonics: [1, 2, 3, 4, 6, 8]
