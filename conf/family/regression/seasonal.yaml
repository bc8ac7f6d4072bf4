# A polynomial trend plus a season.
model:
  _target_: modelcomp.Regression
  basis:
    _target_: modelcomp.Sum
    terms:
      - {_target_: modelcomp.Polynomial, degree: "${trend}"}
      - {_target_: modelcomp.FourierBasis, harmonics: "${season}", period: "${period}"}
  prior: ${prior}
grid:
  trend: [1, 2, 3, 6]
  season: [1, 2, 4]
