"""Conversion of profiles to model inputs: resampling, windowing and feature extraction."""
