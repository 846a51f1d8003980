"""Cutting records into windows, for the whole and for each segment."""
