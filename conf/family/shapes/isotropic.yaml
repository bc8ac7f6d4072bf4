model: {_target_: modelcomp.shapes.Isotropic, maximum_likelihood: "${maximum_likelihood}"}
grid:
  maximum_likelihood: [false, true]
