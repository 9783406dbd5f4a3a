"""Output files, spreadsheets, URLs and SQL databases."""
