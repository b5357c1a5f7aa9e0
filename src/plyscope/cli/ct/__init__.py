"""The `plyscope ct` commands."""
