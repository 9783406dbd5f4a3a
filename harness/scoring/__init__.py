"""Metrics, test predictions, stored results, significance tests and model selection."""
