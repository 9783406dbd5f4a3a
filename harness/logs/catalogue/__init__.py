"""Dataset cards, downloads and derived logs."""
