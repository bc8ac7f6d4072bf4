"""The data that ships with the package. CREDITS.md names its sources."""
