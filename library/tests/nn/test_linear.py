"""Layers that multiply, against NumPy."""

from functools import partial

import numpy as np
import pytest

import jaxweave as nnx
from tests.nn.compare import cases, compare, dense, drawn, free

FREE = {"kernel_init": free, "bias_init": free}
ADAPTER = {"a_initializer": free, "b_initializer": free}


def contracted(equation, bias_index=...):
    return lambda w, x: np.einsum(equation, x, w["kernel"]) + (w["bias"][bias_index] if "bias" in w else 0)


def adapter(w, x):
    return x @ (w["lora_a"] @ w["lora_b"])


def lora_around_linear(**options):
    return nnx.LoRA(4, 2, 5, base_module=nnx.Linear(4, 5, **FREE, **options), **ADAPTER, **options)


def lora_linear(dtype, rngs):
    return nnx.LoRALinear(4, 5, lora_rank=2, dtype=dtype, lora_dtype=dtype, rngs=rngs, **FREE, **ADAPTER)


LAYERS = {
    "Linear": (partial(nnx.Linear, 4, 5, **FREE), dense),
    "several axes": (partial(nnx.LinearGeneral, (3, 4), (5, 2), axis=(-2, -1), **FREE), contracted("abc,bcde->ade")),
    "inner axis": (partial(nnx.LinearGeneral, 3, 5, axis=1, use_bias=False, **FREE), contracted("abc,bd->acd")),
    "batch axis": (
        partial(nnx.LinearGeneral, 4, 5, batch_axis={0: 2}, **FREE),
        contracted("abc,acd->abd", np.s_[:, None]),
    ),
    "Einsum": (partial(nnx.Einsum, "abc, cd -> adb", (4, 5), (5,), **FREE), contracted("abc,cd->adb", np.s_[:, None])),
    "Einsum with ...": (partial(nnx.Einsum, "...c,...cd->...d", (3, 4, 5), (3, 5), **FREE), contracted("abc,bcd->abd")),
    "LoRA": (partial(nnx.LoRA, 4, 2, 5, **ADAPTER), adapter),
    "LoRA with a base": (lora_around_linear, lambda w, x: adapter(w, x) + dense(w["base_module"], x)),
    "LoRALinear": (lora_linear, lambda w, x: dense(w, x) + adapter(w["lora"], x)),
    "PReLU": (lambda dtype, rngs: nnx.PReLU(dtype=dtype), lambda w, x: np.where(x < 0, w["negative_slope"] * x, x)),
}


@pytest.mark.parametrize(("make", "reference"), **cases(LAYERS))
def test_a_layer_agrees_with_numpy(make, reference):
    compare(make, reference, (2, 3, 4))


def test_embed_agrees_with_numpy():
    rows = np.array([4, 0, 4])
    compare(
        partial(nnx.Embed, 5, 4, embedding_init=free),
        lambda w, x: (w["embedding"][rows] + x) @ w["embedding"].T,
        (3, 4),
        lambda layer, x: layer.attend(layer(rows) + x),
    )


def test_an_adapter_starts_as_nothing_and_trains_alone():
    layer, x = nnx.LoRALinear(4, 5, lora_rank=2, rngs=nnx.Rngs(0)), drawn(2, 3, 4)
    assert (layer(x) == nnx.Linear(4, 5, rngs=nnx.Rngs(0))(x)).all()
    grads = nnx.grad(lambda m: m(x).sum(), argnums=nnx.DiffState(0, nnx.LoRAParam))(layer)
    assert nnx.to_flat_state(grads).paths == (("lora", "lora_a"), ("lora", "lora_b"))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda rngs: nnx.LinearGeneral((2, 3), 4, rngs=rngs), "one axis for each of in_features"),
        (lambda rngs: nnx.LinearGeneral(2, 4, batch_axis={1: 2}, rngs=rngs), "the leading axes"),
        (lambda rngs: nnx.LinearGeneral(2, 4, **FREE, rngs=rngs)(np.ones(3)), r"takes \(2,\) along the axes"),
        (lambda rngs: nnx.Einsum("ab,bc", (2, 2), rngs=rngs), "two operands and a result"),
        (lambda rngs: nnx.Einsum("a,ab->b", (2, 2), (1,), **FREE, rngs=rngs)(np.ones(2)), r"must fit the shape \(2,\)"),
    ],
)
def test_what_does_not_fit_is_named(use, message):
    with pytest.raises(ValueError, match=message):
        use(nnx.Rngs(0))
