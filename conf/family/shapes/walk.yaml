model: {_target_: modelcomp.shapes.Walk}
