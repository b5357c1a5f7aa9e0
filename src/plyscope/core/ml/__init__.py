"""Device selection, the training loop and model bundles."""
