model: {_target_: modelcomp.shapes.SigmoidBasis, terms: "${terms}"}
grid:
  terms: [4, 8, 16, 24, 32, 48, 64, 96, 128, 256]
