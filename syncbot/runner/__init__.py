"""Running project code: hooks and jobs, in clean checkouts, with no token."""
