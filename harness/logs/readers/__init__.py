"""Readers that convert files, databases and in-memory objects to a DataFrame."""
