"""Converts model output to predictions, explanations, worklists and forecasts."""
