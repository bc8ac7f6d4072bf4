model: {_target_: modelcomp.shapes.Matern, smoothness: "${smoothness}"}
grid:
  smoothness: [0.5, 1.0, 1.5, 2.5]
