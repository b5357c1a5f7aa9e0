"""Job records and their files."""
