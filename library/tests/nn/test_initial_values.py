"""A seed gives the weights that it gives in NNX, under the same paths, and leaves the stream at the same count."""

import pickle

import numpy as np
import pytest

import jaxweave as nnx

# From running flax 0.12.8: the keys drawn, and the last number of each Param.
RECORDED = [
    (lambda rngs: nnx.Linear(3, 2, rngs=rngs), 2, {"bias": 0, "kernel": 0.3669}),
    (lambda rngs: nnx.Embed(3, 2, rngs=rngs), 1, {"embedding": 0.4164}),
    (lambda rngs: nnx.LinearGeneral((3, 1), (1, 2), axis=(0, 1), rngs=rngs), 2, {"bias": 0, "kernel": 0.3669}),
    (lambda rngs: nnx.Einsum("ab,bc->ac", (3, 2), (2,), rngs=rngs), 2, {"bias": 0, "kernel": 0.3669}),
    (lambda rngs: nnx.Conv(1, 2, 3, rngs=rngs), 2, {"bias": 0, "kernel": 0.3669}),
    (lambda rngs: nnx.ConvTranspose(1, 2, 3, rngs=rngs), 2, {"bias": 0, "kernel": 0.3669}),
    (lambda rngs: nnx.GroupNorm(2, 1, rngs=rngs), 2, {"bias": 0, "scale": 1}),
    (lambda rngs: nnx.RMSNorm(2, rngs=rngs), 1, {"scale": 1}),
    (
        lambda rngs: nnx.LoRALinear(3, 2, lora_rank=2, rngs=rngs),
        4,
        {"bias": 0, "kernel": 0.3669, "lora.lora_a": 0.0213, "lora.lora_b": 0},
    ),
    (
        lambda rngs: nnx.MultiHeadAttention(1, 3, 2, normalize_qk=True, dropout_rate=0.1, rngs=rngs),
        11,
        {
            "key.bias": 0,
            "key.kernel": 0.0118,
            "key_ln.scale": 1,
            "out.bias": 0,
            "out.kernel": -0.2909,
            "query.bias": 0,
            "query.kernel": 0.3669,
            "query_ln.scale": 1,
            "value.bias": 0,
            "value.kernel": -0.4312,
        },
    ),
    (
        lambda rngs: nnx.LSTMCell(3, 2, keep_rngs=True, rngs=rngs),
        13,
        {
            "hf.bias": 0,
            "hf.kernel": 0.0699,
            "hg.bias": 0,
            "hg.kernel": -0.0816,
            "hi.bias": 0,
            "hi.kernel": 0.4489,
            "ho.bias": 0,
            "ho.kernel": 0.8969,
            "if_.kernel": 0.0118,
            "ig.kernel": 0.5537,
            "ii.kernel": -0.7192,
            "io.kernel": -0.4312,
        },
    ),
    (
        lambda rngs: nnx.OptimizedLSTMCell(3, 2, rngs=rngs),
        3,
        {"dense_h.bias": 0, "dense_h.kernel": 0.1655, "dense_i.kernel": 0.6524},
    ),
    (
        lambda rngs: nnx.RNN(nnx.GRUCell(3, 2, rngs=rngs)),
        3,
        {"cell.dense_h.kernel": 0.582, "cell.dense_i.bias": 0, "cell.dense_i.kernel": -0.2952},
    ),
    (
        lambda rngs: nnx.SimpleCell(3, 2, rngs=rngs),
        3,
        {"dense_h.kernel": -0.8019, "dense_i.bias": 0, "dense_i.kernel": -0.7192},
    ),
]


@pytest.mark.parametrize(("make", "drawn", "last_numbers"), RECORDED)
def test_initial_values(make, drawn, last_numbers):
    rngs = nnx.Rngs(0)
    params = nnx.traversals.flatten_mapping(nnx.state(make(rngs), nnx.Param), sep=".")
    assert {path: np.asarray(param).flat[-1] for path, param in params.items()} == pytest.approx(last_numbers, abs=1e-4)
    assert rngs.default.count[...] == drawn


@pytest.mark.parametrize("name", ["linear Linear", "linear promote", "normalization BatchNorm", "dropout Dropout"])
def test_the_names_in_a_pickle_from_the_first_release_are_found(name):
    module, attribute = name.split()
    found = pickle.loads(f"cjaxweave._nn.{module}\n{attribute}\n.".encode())
    assert found is getattr(nnx, attribute, nnx.nn.dtypes.promote_dtype)
