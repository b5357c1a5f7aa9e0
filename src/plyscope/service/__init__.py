"""The HTTP service and the operator page."""
