"""Leaderboard tables and their renderers."""
