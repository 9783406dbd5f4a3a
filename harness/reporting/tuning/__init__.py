"""Displays tuning: trial tables, gains over the defaults, charts, and the exported files of a result."""
