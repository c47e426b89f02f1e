"""The objects that models are made of, and the small ideas they share."""
