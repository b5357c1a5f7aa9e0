"""DVC stages, data validation, studies, MLflow tracking and the model registry."""
