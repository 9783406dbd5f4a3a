"""Tuning, fitting and test prediction of one model on one fold."""
