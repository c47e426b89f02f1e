"""What a run opens first: the repository, its host, its policy and its stored results."""
