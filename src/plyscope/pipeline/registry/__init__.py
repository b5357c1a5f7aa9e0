"""The MLflow model registry: versions, the champion and its export."""
