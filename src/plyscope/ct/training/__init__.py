"""Training of a segmentation network, and creation of its bundle."""
