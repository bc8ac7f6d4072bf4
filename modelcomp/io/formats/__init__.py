"""One reader for each family of outline files: `read(path, options)` yields `Curve`s."""
