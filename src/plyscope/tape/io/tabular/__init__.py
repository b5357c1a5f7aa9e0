"""Readers of profiles in text tables and Excel workbooks."""
