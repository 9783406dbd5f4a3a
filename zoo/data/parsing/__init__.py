"""Parsers from table cells to strings, numbers and timestamps."""
