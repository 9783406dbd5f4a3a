"""Packaging of a fitted model as an MLflow pyfunc, and loading of such a package."""
