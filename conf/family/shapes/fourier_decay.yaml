model: {_target_: modelcomp.shapes.DecayingFourier, terms: "${terms}"}
grid:
  terms: [2, 4, 8, 16, 32, 48, 64]
