"""Generation of synthetic tape profiles."""
