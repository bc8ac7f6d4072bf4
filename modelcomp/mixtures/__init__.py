"""Lines, outliers and clusters."""
