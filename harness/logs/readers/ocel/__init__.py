"""Reading, writing and flattening of object-centric event logs (OCEL)."""
