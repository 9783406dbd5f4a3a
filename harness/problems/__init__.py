"""Prediction problems: tasks define the labels, and protocols define the train, validation and test rows."""
