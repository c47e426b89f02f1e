"""Random streams and optimizers."""
