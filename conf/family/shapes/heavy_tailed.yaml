model: {_target_: modelcomp.shapes.HeavyTailed}
