"""Turns an object graph into a flat description and its leaves, and back."""
