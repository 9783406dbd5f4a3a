"""The workload forecast: closings, arrivals and backlog for each coming period."""
