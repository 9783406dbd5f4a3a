"""Converters from the layouts of ticket exports to tables with one row per event."""
