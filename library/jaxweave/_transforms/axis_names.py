"""`transform_metadata`: keeps metadata that names a Variable's axes in step as a transform hides and adds one."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from jaxweave._core.placement import sharding_key
from jaxweave._core.variable import Variable
from jaxweave._graph.flatten import flatten
from jaxweave._transforms.specs import proposals

PARTITION_NAME = "partition_name"


def naming_axes(fun: Callable[..., Any], in_axes: Any, out_axes: Any, names: Mapping[str, Any] | None) -> Any:
    """`fun`, seeing mapped Variables without the names of the mapped axis. They are put back on the way out."""
    if not names:
        return fun

    @functools.wraps(fun, updated=())
    def renamed(*args: Any, **kwargs: Any) -> Any:
        for variable, axis in _mapped(args, in_axes):
            _rename(variable, axis, names, adding=False)
        result = fun(*args, **kwargs)
        for variable, axis in _mapped((args, result), (in_axes, out_axes)):
            _rename(variable, axis, names, adding=True)
        return result

    return renamed


def _mapped(root: Any, axes: Any) -> list[tuple[Variable[Any], int]]:
    graph = flatten(root, arguments=True)
    found = dict(proposals("transform_metadata", graph, 0, axes))
    return [(graph.pool[ref], found[ref]) for ref in graph.layout.variables if isinstance(found.get(ref), int)]


def _rename(variable: Variable[Any], axis: int, names: Mapping[str, Any], *, adding: bool) -> None:
    if axis < 0:
        axis += variable.ndim + 1
    for key, name in names.items():
        field = sharding_key(variable.get_metadata()) if key == PARTITION_NAME else key
        old = variable.get_metadata(field, None)
        if not isinstance(old, tuple):
            continue
        if adding:
            variable.set_metadata(field, (*old[:axis], *[None] * (axis - len(old)), name, *old[axis:]))
        elif old[axis : axis + 1] == (name,):
            variable.set_metadata(field, old[:axis] + old[axis + 1 :])
        else:
            raise ValueError(f"transform_metadata expects {name!r} at position {axis} of {field}, which is {old}.")
    (variable.add_axis if adding else variable.remove_axis)(axis, names.get(PARTITION_NAME))
