"""Tape predictions, which run in threads of the service process."""
