"""Volume readers, their registry, and writers of calibrated images."""
