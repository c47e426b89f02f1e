"""What became of each patch. Start with `verdicts`, which reads its answers from `tracker`."""
