"""Import and export of results, splits and external predictions."""
