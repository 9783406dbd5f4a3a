"""The runtime of a served model: event data, features, models and the MLflow pyfunc."""
