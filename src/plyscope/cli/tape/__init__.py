"""The `plyscope tape` commands."""
