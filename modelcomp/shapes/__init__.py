"""Models of closed outlines."""
