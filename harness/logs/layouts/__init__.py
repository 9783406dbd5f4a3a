"""Detection of the layout of a table: what one row represents."""
