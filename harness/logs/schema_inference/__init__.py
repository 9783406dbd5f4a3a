"""Inference of column roles, attribute types and date formats."""
