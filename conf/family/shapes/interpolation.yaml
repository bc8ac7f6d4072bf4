model: {_target_: modelcomp.shapes.Interpolation, kind: "${kind}"}
grid:
  kind: [linear, spline]
