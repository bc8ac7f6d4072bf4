"""Every subset of the predictors under the Zellner–Siow prior, enumerated or sampled."""
