"""Merging upstream into the fork's tree, as far as it goes. Start with `route`. No tree here has the kept paths."""
