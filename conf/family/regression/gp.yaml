# Gaussian processes. Larger tables are skipped: family.max_rows=[[1000000,5000]] raises the limits
# for one input and for several.
model:
  _target_: modelcomp.GaussianProcess
  kernel: {_target_: modelcomp.regression.process.kernels.named, name: "${kernel}"}
  prior: ${prior}
  max_rows: ${max_rows}
grid:
  # Also matern12, matern52 and periodic, and sums and products such as "matern52+periodic".
  kernel: [squared_exponential, matern32]
  max_rows: [[100000, 1000]]
