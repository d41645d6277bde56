"""One module or folder for each feature. Features do not import each other."""
