"""Whether a value from a checkpoint can take the place of an array."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxweave._core.compat import ARRAY_TYPES
from jaxweave.errors import StructureError


def check_shape(old: Any, value: Any, where: Callable[[], str]) -> None:
    """Raises if `old` is an array and `value` is none of that shape."""
    if not isinstance(old, ARRAY_TYPES):
        return
    is_array = isinstance(value, (*ARRAY_TYPES, numbers.Number, np.generic)) and _is_text(value) <= _is_text(old)
    if is_array and np.shape(value) == old.shape:
        return
    given = "text" if _is_text(value) else f"a {type(value).__name__}"
    if is_array:
        given = f"shape {np.shape(value)}"
    advice = "To change a shape on purpose, use set_value, or merge a State that you have edited."
    if isinstance(value, Mapping) and "value" in value:
        advice = "If Orbax restored it, give `restore` the model's State as its target."
    raise StructureError(f"{where()} has shape {old.shape}, but the state has {given}. {advice}")


def _is_text(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "SU"
