"""Contributors' pull requests: who may run what, checking them, and the queue that lands them."""
