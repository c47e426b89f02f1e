"""Turns the axis names in a Variable's metadata into a sharding, and puts arrays there."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxweave._core.compat import (
    ARRAY_TYPES,
    Tracer,
    named_sharding,
    partition_spec,
    reshard,
    user_context,
    with_sharding_constraint,
)
from jaxweave._core.levels import HOME, current_level

# The metadata that names a Variable's axes. NNX has had three words for it.
SHARDING_KEYS = ("out_sharding", "sharding", "sharding_names")
Rules = Iterable[tuple[str, Any]] | Mapping[str, Any]

# JAX's contexts are part of the key of what it has traced, so other rules trace a function again.
_rules = user_context(())
_eager = user_context(None)
_eager_default = [True]


@contextlib.contextmanager
def logical_axis_rules(rules: Rules) -> Iterator[None]:
    """Within the block, a logical name in `out_sharding` stands for a mesh axis, several, or None.

    `rules` are pairs such as `("embed", "model")`. Of two rules for one name, the last counts.
    """
    with _rules(tuple(_as_dict(rules).items())):
        yield


class use_eager_sharding:
    """Says whether a new Variable shards its array: from now on, or only in a `with` block or a decorated function."""

    def __init__(self, value: bool, /) -> None:
        self._value, self._before = value, _eager_default[0]
        self._blocks: list[Any] = []
        _eager_default[0] = value

    def __enter__(self) -> None:
        _eager_default[0] = self._before
        self._blocks.append(_eager(self._value))
        self._blocks[-1].__enter__()

    def __exit__(self, *exception: object) -> None:
        self._blocks.pop().__exit__(*exception)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        _eager_default[0] = self._before

        @functools.wraps(function, updated=())
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            with _eager(self._value):
                return function(*args, **kwargs)

        return wrapper


def using_eager_sharding() -> bool:
    """Whether a new Variable shards its array. It does unless `use_eager_sharding` says otherwise."""
    return bool(_eager_default[0] if _eager.value is None else _eager.value)


def sharding_key(metadata: Mapping[str, Any]) -> str:
    """The entry of this metadata that names the axes."""
    return next((key for key in SHARDING_KEYS if key in metadata), SHARDING_KEYS[0])


def _as_dict(rules: Rules) -> dict[str, Any]:
    return {name: tuple(axes) if isinstance(axes, list) else axes for name, axes in dict(rules).items()}


def declared_spec(metadata: Mapping[str, Any]) -> Any:
    """The PartitionSpec that the metadata asks for, with logical names resolved. None if it asks for none."""
    names = metadata.get(sharding_key(metadata))
    if isinstance(names, jax.NamedSharding):
        return names.spec
    if not isinstance(names, tuple | list | str | jax.P):
        return None
    rules = dict(_rules.value)
    for name, axes in _as_dict(metadata.get("sharding_rules") or ()).items():
        if rules.setdefault(name, axes) != axes:
            raise ValueError(f"logical_axis_rules maps {name!r} to {rules[name]!r}, but sharding_rules to {axes!r}.")
    if isinstance(names, jax.P) and not rules:
        return names
    return partition_spec(*(_resolved(entry, rules) for entry in ([names] if isinstance(names, str) else names)))


def _resolved(entry: Any, rules: Mapping[str, Any]) -> Any:
    if isinstance(entry, tuple | list):
        return tuple(axis for name in entry for axis in _axes(rules.get(name, name)))
    return rules.get(entry, entry)


def _axes(entry: Any) -> tuple[str, ...]:
    """The mesh axes in one entry of a PartitionSpec."""
    if isinstance(entry, str):
        return (entry,)
    return entry if isinstance(entry, tuple) else ()


def declared_sharding(metadata: Mapping[str, Any]) -> Any:
    """The NamedSharding that the metadata asks for, on its own mesh or the current one. None without a mesh."""
    names = metadata.get(sharding_key(metadata))
    if isinstance(names, jax.NamedSharding):
        return names
    if (spec := declared_spec(metadata)) is None:
        return None
    mesh = metadata.get("mesh") or jax.sharding.get_abstract_mesh()
    # Under `shard_map` an array is already one device's part.
    if mesh.empty or mesh.manual_axes:
        return None
    return on_mesh(spec, mesh)


def on_mesh(spec: Any, mesh: Any) -> Any:
    """A NamedSharding, or an error that says how a logical name gets its mesh axis."""
    for axis in (axis for entry in spec for axis in _axes(entry)):
        if axis not in mesh.axis_names:
            raise ValueError(
                f"out_sharding names the axis {axis!r}, but the mesh has {mesh.axis_names}. "
                "If it is a logical name, map it to one of those or to None with logical_axis_rules."
            )
    return named_sharding(mesh, spec)


def place(value: Any, metadata: Mapping[str, Any]) -> Any:
    """The first value of a Variable, sharded as its metadata asks."""
    eager = metadata.get("eager_sharding")
    if not isinstance(value, ARRAY_TYPES) or not (using_eager_sharding() if eager is None else eager):
        return value
    sharding = declared_sharding(metadata)
    return value if sharding is None else shard(value, sharding)


def shard(array: Any, sharding: Any) -> Any:
    """`array` with this NamedSharding, whether it is concrete, traced or abstract, on any mix of axis types."""
    _check_fit(np.shape(array), sharding)
    mesh, spec = sharding.mesh, sharding.spec
    if isinstance(array, jax.ShapeDtypeStruct):
        return array.update(sharding=sharding)  # type: ignore[no-untyped-call]
    if current_level() is HOME and not isinstance(array, Tracer):
        return jax.device_put(array, sharding if isinstance(mesh, jax.sharding.Mesh) else spec)
    if mesh.explicit_axes:
        array = reshard(array, named_sharding(mesh, _only(spec, mesh.explicit_axes)))
    if mesh.auto_axes:
        array = with_sharding_constraint(array, named_sharding(mesh, _only(spec, mesh.auto_axes)))
    return array


def placed_if_clear(array: Any, metadata: Mapping[str, Any]) -> Any:
    """`place` for an array that stands for a Variable made earlier, or None where the metadata no longer tells how.

    The rules for its logical names may have ended since, and `vmap` may have added an axis that it does not name.
    """
    with contextlib.suppress(ValueError):
        spec = declared_spec(metadata)
        if spec is not None and len(spec) == getattr(array, "ndim", None):
            placed = place(array, metadata)
            return None if placed is array else placed
    return None


def shard_like(array: Any, model: Any, metadata: Mapping[str, Any]) -> Any:
    """`array`, sharded as `model` is. On Auto axes, `zeros_like` under `jit` would be whole on each device."""
    if not isinstance(array, jax.Array) or not isinstance(model, jax.Array):
        return array
    if not isinstance(model, Tracer):
        return shard(array, model.sharding) if isinstance(model.sharding, jax.NamedSharding) else array
    if not jax.typeof(model).sharding.mesh.auto_axes:
        return array
    if (placed := placed_if_clear(array, metadata)) is not None:
        return placed
    # XLA spreads the sharding along this, and then folds it away. JAX's `shard_alike` mixes up arrays of one shape.
    return jnp.where(False, model.astype(array.dtype), array)


def _only(spec: Any, axes: tuple[str, ...]) -> Any:
    return partition_spec(*(tuple(axis for axis in _axes(entry) if axis in axes) or None for entry in spec))


def _check_fit(shape: tuple[int, ...], sharding: Any) -> None:
    spec, sizes = sharding.spec, sharding.mesh.shape
    if len(spec) > len(shape):
        raise ValueError(f"out_sharding {spec} names {len(spec)} axes, but the array has shape {shape}.")
    for size, entry in zip(shape, spec, strict=False):
        if size % (parts := math.prod(sizes[axis] for axis in _axes(entry))):
            raise ValueError(f"out_sharding {spec} cannot cut shape {shape}: {size} is no multiple of {parts}.")
