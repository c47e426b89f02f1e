"""Making a candidate from upstream and the fork, and telling what became of each patch."""
