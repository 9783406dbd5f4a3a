"""Viewpoints: groupings of the rows of a log into sequences."""
