model: {_target_: modelcomp.shapes.Network}
