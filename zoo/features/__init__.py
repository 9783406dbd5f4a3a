"""Causal feature encodings: each value is computed from a row and the earlier rows of its sequence."""
