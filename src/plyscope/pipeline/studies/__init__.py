"""Execution of the CT study: scheduling, the trial cache, MLflow tracking and Ray."""
