"""The public functions that the CLI, the pipeline and the service call."""
