"""CT jobs: upload validation, scheduling and the worker processes."""
