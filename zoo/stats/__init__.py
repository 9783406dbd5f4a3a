"""Estimators on NumPy arrays: weighted quantiles, survival curves and censoring weights."""
