"""Plumbing on a private bare repository."""
