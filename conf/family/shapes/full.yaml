model: {_target_: modelcomp.shapes.Full, maximum_likelihood: "${maximum_likelihood}"}
grid:
  maximum_likelihood: [false, true]
