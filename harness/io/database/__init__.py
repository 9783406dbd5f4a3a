"""SQL database access: reads events from a table or query, and writes predictions to a table."""
