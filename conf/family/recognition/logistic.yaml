model:
  _target_: modelcomp.shapes.Logistic
  harmonics: ${harmonics}
grid:
  harmonics: [16]
