"""Prediction with a trained tape model: outputs per window, per profile and per specimen, and verdicts."""
