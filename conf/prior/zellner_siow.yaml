_target_: modelcomp.ZellnerSiow
scale: 1.0
