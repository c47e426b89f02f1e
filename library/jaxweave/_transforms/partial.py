"""NNX's ways round the cost of walking a model at each call. Here `jit` needs none, so they are plain partials."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from jaxweave._core.compat import either_mode
from jaxweave._transforms.jit import jit

R = TypeVar("R")


@either_mode
def cached_partial(f: Callable[..., R], *cached_args: Any) -> Callable[..., R]:
    """`f` with its first arguments given. Unlike in NNX, later edits to them are seen."""
    return functools.partial(f, *cached_args)


@either_mode
def jit_partial(fun: Callable[..., R], *partial_args: Any, **options: Any) -> Callable[..., R]:
    """`jit(fun, **options)` with its first arguments given. Positions in the options count those too."""
    return functools.partial(jit(fun, **options), *partial_args)
