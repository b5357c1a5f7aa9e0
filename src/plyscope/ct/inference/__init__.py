"""Prediction of labels and logits with a trained network."""
