_target_: modelcomp.Hierarchical
scale: 1.0
