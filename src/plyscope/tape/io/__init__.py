"""Readers of profile files: tables and instrument formats."""
