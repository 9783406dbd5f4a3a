"""Rankings and their statistics, as data without wording. All of it is derived from the store."""
