"""Pure comparisons and verdicts."""
