"""Naming, directory, URL and file utilities that all harness packages use."""
