# Relevance vectors. Their evidence is maximised, so it takes no share beside integrated ones.
model:
  _target_: modelcomp.RelevanceVectors
  basis: {_target_: modelcomp.regression.process.kernels.named, name: "${kernel}"}
grid:
  kernel: [squared_exponential]
