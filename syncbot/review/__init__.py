"""Findings in a change that deserve a reviewer's look."""
