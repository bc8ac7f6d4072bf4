"""Point estimates (least squares, ridge, lasso, |w|^q), and learning from a stream."""
