"""The worklist page, and the data of its components, which the report shares."""
