"""PyTorch models and their shared training loop."""
