# Polynomials with the outlier process: see docs/outliers.md.
model:
  _target_: modelcomp.RobustRegression
  basis: {_target_: modelcomp.Polynomial, degree: "${degree}"}
  prior: ${prior}
  seed: ${seed}
  max_rows: ${max_rows}
grid:
  degree: [0, 1, 2, 3, 4, 5, 7, 9]
  # Larger tables are skipped, to keep a sweep quick. The limit is 200000.
  max_rows: [5000]
