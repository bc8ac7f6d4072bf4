"""Fits as one labelled dataset: probabilities, averaging, sensitivity, ArviZ."""
