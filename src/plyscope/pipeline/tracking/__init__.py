"""MLflow tracking in the embedded SQLite store of a project."""
