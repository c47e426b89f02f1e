"""What outlives a process: the run folder, the results ref and the cache."""
