"""Execution of fit jobs on local cores, GPUs or a Ray cluster."""
