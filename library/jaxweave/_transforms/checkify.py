"""`checkify`."""

from collections.abc import Callable
from typing import Any

from jax.experimental import checkify as jax_checkify

from jaxweave._core.compat import graph_mode
from jaxweave._transforms.arguments import wraps
from jaxweave._transforms.boundary import cross_plainly


@graph_mode
def checkify(f: Callable[..., Any], errors: frozenset[Any] = jax_checkify.user_checks) -> Callable[..., Any]:
    """`jax.experimental.checkify.checkify` for functions of Modules. The function returns `(error, result)`."""

    @wraps("checkify", f)
    def wrapper(*args: Any, **kwargs: Any) -> tuple[jax_checkify.Error, Any]:
        found = []

        def transform(traced: Callable[..., Any]) -> Callable[..., Any]:
            def checked(inputs: Any) -> Any:
                error, outputs = jax_checkify.checkify(traced, errors)(inputs)
                found.append(error)
                return outputs

            return checked

        result = cross_plainly("checkify", transform, f, args, kwargs)
        return found[0], result

    return wrapper
