"""Intensity normalization, image statistics and domain-shift detection."""
