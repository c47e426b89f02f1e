"""Syncs: prepare a candidate from upstream, have it checked, propose it and land it."""
