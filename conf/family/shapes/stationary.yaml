model: {_target_: modelcomp.shapes.Stationary}
