"""Count-level models, which forecast the weekly arrivals, closings and backlog for the task `workload`."""
