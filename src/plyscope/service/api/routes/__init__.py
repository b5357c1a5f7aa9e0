"""Route handlers. Their docstrings are the descriptions in the OpenAPI document."""
