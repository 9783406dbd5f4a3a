"""Models that are given as a class or as a Python file, instead of by a registered name."""
