"""Rebuilding some of the fork's patches as commits that upstream can take."""
