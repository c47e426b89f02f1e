"""The command line: one file a command, the error boundary, and the only reader of the environment."""
