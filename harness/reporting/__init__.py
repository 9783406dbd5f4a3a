"""Wording and formatting of the leaderboard: verdicts, tables, the HTML report and the MLflow UI."""
