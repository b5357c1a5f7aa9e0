"""Creation of a DVC project and of its sample data."""
