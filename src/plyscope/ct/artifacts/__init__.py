"""Checks on every slice of a scan, and the correction of flicker and rings."""
