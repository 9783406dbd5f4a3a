"""Statistics and warnings about a log."""
