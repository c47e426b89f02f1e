"""From a `Change` to `Evidence`: hooks, their fixes, then jobs."""
