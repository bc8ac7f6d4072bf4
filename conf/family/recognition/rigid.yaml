# The same hierarchy, with parts that cannot slide.
model:
  _target_: modelcomp.shapes.Recognizer
  slide: 0
