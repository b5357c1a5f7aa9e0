"""Calibration of a scan to a model, and prediction of its label slices."""
