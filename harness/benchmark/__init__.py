"""Benchmark suites, run plans, the runner and the model contract checks."""
