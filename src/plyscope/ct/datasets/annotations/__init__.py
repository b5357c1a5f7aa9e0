"""Readers of the annotations that labelling tools save."""
