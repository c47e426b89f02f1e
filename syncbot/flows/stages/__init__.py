"""`plan`, `run-job` and `publish`: the same flows, with a run folder between the steps."""
