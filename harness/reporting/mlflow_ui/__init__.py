"""Saved views and model cards for the MLflow UI."""
