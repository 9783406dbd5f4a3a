"""Published baselines, with their papers' inputs, networks and optimizers, on the shared training loop."""
