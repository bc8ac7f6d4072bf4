"""Completing outlines that are really broken: any spacing, several gaps, unknown lengths."""
