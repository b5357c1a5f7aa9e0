"""Validation of datasets with Great Expectations."""
