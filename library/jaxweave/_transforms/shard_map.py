"""`shard_map`."""

from collections.abc import Callable, Hashable, Set
from typing import Any

import jax

from jaxweave._core.compat import graph_mode
from jaxweave._transforms.arguments import wraps
from jaxweave._transforms.boundary import Boundary


@graph_mode
def shard_map(
    f: Callable[..., Any] | None = None,
    *,
    mesh: jax.sharding.Mesh | jax.sharding.AbstractMesh | None = None,
    in_specs: Any,
    out_specs: Any,
    axis_names: Set[Hashable] = frozenset(),
    check_vma: bool = True,
) -> Callable[..., Any]:
    """`jax.shard_map` for functions of Modules. A `StateSharding` in the specs treats Variables one by one."""
    boundary = Boundary("shard_map", "specs", in_specs, out_specs)
    whole = jax.P()  # type: ignore[no-untyped-call]

    def transform(traced: Callable[..., Any], specs: tuple[Any, ...]) -> Callable[..., Any]:
        outputs = tuple(whole if spec is None else spec for spec in specs)
        labels: list[str] = []

        def recorded(groups: Any) -> Any:
            receipt, groups = traced(groups)
            labels.extend(f"{spec}: {', '.join(g.labels)}" for spec, g in zip(outputs, groups, strict=True) if g.labels)
            return receipt, groups

        def call(groups: Any) -> Any:
            options: dict[str, Any] = {"mesh": mesh, "axis_names": axis_names, "check_vma": check_vma}
            try:
                return jax.shard_map(recorded, in_specs=(specs,), out_specs=(whole, outputs), **options)(groups)
            except ValueError as error:  # Outside jit, JAX does not say which output it objects to.
                for label in labels:
                    error.add_note(f"Outputs and written Variables with spec {label}")
                raise

        return call

    def decorate(f: Callable[..., Any]) -> Callable[..., Any]:
        @wraps("shard_map", f)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return boundary.cross(transform, f, args, kwargs)

        return wrapper

    return decorate if f is None else decorate(f)
