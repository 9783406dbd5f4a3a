"""Hyperparameter tuning: presets, the search, its Optuna study, and the ensemble of the best trials."""
