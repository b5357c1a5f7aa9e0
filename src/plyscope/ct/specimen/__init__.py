"""Detection of the specimen in a scan."""
