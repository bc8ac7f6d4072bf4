model: {_target_: modelcomp.shapes.FourierBasis, terms: "${terms}"}
grid:
  terms: [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64]
