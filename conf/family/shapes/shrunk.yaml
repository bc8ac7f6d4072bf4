model: {_target_: modelcomp.shapes.Shrunk, learn_mean: "${learn_mean}"}
grid:
  learn_mean: [false, true]
