"""The output files and charts of tape predictions."""
