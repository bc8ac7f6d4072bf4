model: {_target_: modelcomp.shapes.GaussianBasis, terms: "${terms}"}
grid:
  terms: [4, 8, 12, 16, 24, 32, 48, 64, 96, 128]
