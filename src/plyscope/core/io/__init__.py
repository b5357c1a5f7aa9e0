"""Atomic output, change detection, hashing, CSV writing and text decoding."""
