"""The order of steps in each command, and nothing else."""
