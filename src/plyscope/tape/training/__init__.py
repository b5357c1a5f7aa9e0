"""Training of tape models: augmentation, optimization, novelty calibration and scoring."""
