"""The base of the library's callables that are objects and not closures, so that they too can follow a model."""

import copy
from collections.abc import Callable
from typing import Any, Self

from jaxweave._core.holdings import Sealed


class Wrapper(Sealed):
    """Stands around `fun`. If it has a `_blank`, a twin without the function, it can be put around a copy of `fun`."""

    fun: Callable[..., Any]
    _blank: Any = None

    def _held(self) -> list[Any]:
        return [vars(self).get("fun")]

    def _take(self, fun: Callable[..., Any]) -> None:
        vars(self).update(fun=fun, __wrapped__=fun)

    def _around(self, fun: Callable[..., Any]) -> Self:
        """Called on a blank."""
        wrapper = copy.copy(self)
        wrapper._blank = self
        wrapper._take(fun)
        return wrapper

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin: Self = self if self._blank is None else self._blank._around(copy.deepcopy(self.fun, memo))
        return twin
