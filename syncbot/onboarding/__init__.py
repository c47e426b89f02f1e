"""Getting a fork started: `syncbot init` and `syncbot doctor`."""
