"""Labeled tape datasets: loading from a directory, and splitting into training and test sets."""
