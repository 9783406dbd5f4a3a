"""Event log loading: readers, schema inference, leakage detection, the dataset catalogue and simulators."""
