model: {_target_: modelcomp.shapes.Polynomial, terms: "${terms}"}
grid:
  terms: [2, 4, 8, 12, 16, 24, 32, 48, 64, 96]
