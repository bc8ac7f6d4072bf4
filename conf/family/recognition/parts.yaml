model:
  _target_: modelcomp.shapes.Recognizer
  slide: ${slide}
  tolerance: ${tolerance}
grid:
  slide: [0.01]
  # null learns it from the training outlines.
  tolerance: [null]
