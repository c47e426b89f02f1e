"""The errors that jaxweave raises besides Python's own."""

__all__ = ["StructureError", "TraceContextError"]


class TraceContextError(ValueError):
    """An object was mutated, returned or passed on inside a transform that it was not an argument of."""


class StructureError(TypeError, ValueError):
    """Two graphs that must have one structure do not: branches, iterations of a loop, or a model and a state."""
