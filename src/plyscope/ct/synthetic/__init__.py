"""Seeded synthetic CT data with exact labels."""
