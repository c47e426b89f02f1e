"""Low-rank adaptation (Hu et al., 2021)."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import Module, Param, Rngs, Variable, initializers
from jaxweave.nn._options import Init, Metadata
from jaxweave.nn.dtypes import promote_dtype as promote
from jaxweave.nn.linear import Linear

__all__ = ["LoRA", "LoRALinear", "LoRAParam"]

A = TypeVar("A")

_HE_UNIFORM = initializers.he_uniform()


class LoRAParam(Param[A]):
    """A weight of an adapter. To train only these, give `wrt=LoRAParam` and `argnums=DiffState(0, LoRAParam)`."""

    __slots__ = ()


class LoRA(Module):
    """`x @ lora_a @ lora_b`, added to the output of `base_module` if there is one. It starts as zero."""

    def __init__(
        self,
        in_features: int,
        lora_rank: int,
        out_features: int,
        *,
        base_module: Callable[..., jax.Array] | None = None,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        a_initializer: Init = _HE_UNIFORM,
        b_initializer: Init = initializers.zeros,
        lora_param_type: type[Variable[Any]] = LoRAParam,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        a_metadata: Metadata = None,
        b_metadata: Metadata = None,
    ) -> None:
        if base_module is not None and not callable(base_module):
            raise TypeError(f"LoRA calls its base_module, but a {type(base_module).__name__} cannot be called.")
        self.in_features, self.out_features, self.base_module = in_features, out_features, base_module
        self.dtype, self.param_dtype, self.promote_dtype = dtype, param_dtype, promote_dtype
        self.lora_param_type = lora_param_type
        a = a_initializer(rngs.params(), (in_features, lora_rank), param_dtype)
        b = b_initializer(rngs.params(), (lora_rank, out_features), param_dtype)
        self.lora_a = lora_param_type(a, **a_metadata or {})
        self.lora_b = lora_param_type(b, **b_metadata or {})

    def __call__(self, x: jax.Array, **kwargs: Any) -> jax.Array:
        """Keywords go to `base_module`."""
        x, a, b = self.promote_dtype((x, self.lora_a[...], self.lora_b[...]), dtype=self.dtype)
        y: jax.Array = x @ a @ b
        return y if self.base_module is None else y + self.base_module(x, **kwargs)


class LoRALinear(Linear):
    """A Linear with an adapter at `lora`. Its own weights keep their paths, so a Linear's checkpoint still loads.

    Other keywords are those of Linear.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        lora_rank: int,
        lora_dtype: DTypeLike | None = None,
        lora_param_dtype: DTypeLike = jnp.float32,
        a_initializer: Init = _HE_UNIFORM,
        b_initializer: Init = initializers.zeros,
        lora_param_type: type[Variable[Any]] = LoRAParam,
        lora_promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        a_metadata: Metadata = None,
        b_metadata: Metadata = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, out_features, rngs=rngs, **kwargs)
        self.lora = LoRA(
            in_features,
            lora_rank,
            out_features,
            dtype=lora_dtype,
            param_dtype=lora_param_dtype,
            a_initializer=a_initializer,
            b_initializer=b_initializer,
            lora_param_type=lora_param_type,
            promote_dtype=lora_promote_dtype,
            rngs=rngs,
            a_metadata=a_metadata,
            b_metadata=b_metadata,
        )

    def __call__(self, x: jax.Array, out_sharding: Any = None) -> jax.Array:
        return super().__call__(x, out_sharding) + self.lora(x)
