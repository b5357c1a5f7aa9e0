"""The architecture comparison of Galvez-Hernandez and Kratz: its grid, protocol, scores and report."""
