"""Segmentation scores, cutoff tuning and the uncertainty of phase fractions."""
