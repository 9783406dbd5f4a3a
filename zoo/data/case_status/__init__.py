"""Detection of open and completed cases."""
