"""Measurements of label volumes, acceptance limits, and the stored results."""
