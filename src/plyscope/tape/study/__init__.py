"""The comparison of architectures and baselines from the paper, on any dataset."""
