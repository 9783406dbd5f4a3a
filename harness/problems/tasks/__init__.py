"""Prediction tasks. Importing a module of label functions registers its tasks in `TASKS`.

The docstring of a label function is display text: a noun phrase that completes "Predicting ...".
"""

from harness.problems.tasks import cases, collaboration, outcome, resources, workload  # noqa: F401
