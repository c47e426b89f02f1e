"""Times the Python around a compiled call, for jaxweave and its peers, as a multiple of `jax.jit` on a flat list.

    pip install ./library flax==0.12.8 equinox
    python benchmarks/jaxweave_overhead.py

Every contender runs the same tiny model, so that the arithmetic is nearly free: a chain of 2x2 layers, and a
transformer with Adam.
They take turns within each round, in CPU time, and a ratio is the median over rounds of the ratio within a round.
"""

import argparse
import functools
import gc
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from types import ModuleType
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jaxweave
import numpy as np
import optax
from flax import nnx

WIDTH = 2
FEATURES = 4  # Of the transformer. A LayerNorm over two would only keep their order.
RATE = 0.01
SECONDS_PER_TURN = 0.03
BASELINES = {"forward": "jax.jit", "SGD step": "jax.jit", "split + merge": "nnx.jit", "jax.tree.leaves": "nnx.jit"}

Weights = list[tuple[jax.Array, jax.Array]]
Calls = dict[str, Callable[[], Any]]


def predict(weights: Any, x: jax.Array) -> jax.Array:
    for kernel, bias in weights:
        x = jnp.tanh(x @ kernel + bias)
    return x


def flat_list(weights: Weights, x: jax.Array) -> Calls:
    arrays = [array for layer in weights for array in layer]

    def forward(arrays: list[jax.Array], x: jax.Array) -> jax.Array:
        return predict(zip(arrays[::2], arrays[1::2], strict=True), x).sum()

    @jax.jit
    def sgd(arrays: list[jax.Array], x: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        loss, grads = jax.value_and_grad(forward)(arrays, x)
        return loss, [array - RATE * grad for array, grad in zip(arrays, grads, strict=True)]

    def step() -> jax.Array:
        nonlocal arrays
        loss, arrays = sgd(arrays, x)
        return loss

    return {"forward": functools.partial(jax.jit(forward), arrays, x), "SGD step": step}


def graph_library(lib: ModuleType, bind: Callable[..., Any], kind: str, weights: Weights, x: jax.Array) -> Calls:
    """The same code for jaxweave and for NNX. `bind(function, model)` compiles a function of the input."""

    class Bare(lib.Module):
        def __init__(self) -> None:
            if kind == "statics":
                self.features, self.rate, self.name, self.activation = WIDTH, 0.1, "layer", jnp.tanh

    class Model(lib.Module):
        def __init__(self) -> None:
            rngs = lib.Rngs(0)
            self.layers = lib.List(
                [lib.Linear(WIDTH, WIDTH, rngs=rngs) if kind == "linear" else Bare() for _ in weights]
            )
            for layer, (kernel, bias) in zip(self.layers, weights, strict=True):
                layer.kernel, layer.bias = lib.Param(kernel), lib.Param(bias)

    def forward(model: Model, x: jax.Array) -> jax.Array:
        return predict(((layer.kernel[...], layer.bias[...]) for layer in model.layers), x).sum()

    def sgd(model: Model, x: jax.Array) -> jax.Array:
        loss, grads = lib.value_and_grad(forward)(model, x)
        lib.update(model, jax.tree.map(lambda p, g: p - RATE * g, lib.state(model, lib.Param), grads))
        return loss

    model = Model()
    return {
        "forward": functools.partial(bind(forward, Model()), x),
        "SGD step": functools.partial(bind(sgd, Model()), x),
        "split + merge": lambda: lib.merge(*lib.split(model)),
        "jax.tree.leaves": lambda: jax.tree.leaves(model),
    }


def equinox(kind: str, weights: Weights, x: jax.Array) -> Calls:
    class Bare(eqx.Module):
        weight: jax.Array
        bias: jax.Array

    template = eqx.nn.Linear(WIDTH, WIDTH, key=jax.random.key(0)) if kind != "bare" else Bare(x, x)
    model = [jax.tree.unflatten(jax.tree.structure(template), layer) for layer in weights]

    def forward(model: list[Any], x: jax.Array) -> jax.Array:
        return predict(((layer.weight, layer.bias) for layer in model), x).sum()

    @eqx.filter_jit
    def sgd(model: list[Any], x: jax.Array) -> tuple[jax.Array, list[Any]]:
        loss, grads = eqx.filter_value_and_grad(forward)(model, x)
        return loss, jax.tree.map(lambda p, g: p - RATE * g, model, grads)

    def step() -> jax.Array:
        nonlocal model
        loss, model = sgd(model, x)
        return loss

    return {
        "forward": functools.partial(eqx.filter_jit(forward), model, x),
        "SGD step": step,
        "split + merge": lambda: eqx.combine(*eqx.partition(model, eqx.is_array)),
    }


def contenders(layers: int, kind: str) -> dict[str, Calls]:
    random = np.random.default_rng(0)
    weights = [
        (jnp.asarray(random.normal(size=(WIDTH, WIDTH))), jnp.asarray(random.normal(size=WIDTH))) for _ in range(layers)
    ]
    x = jnp.ones(WIDTH)

    def plain(lib: ModuleType) -> Calls:
        return graph_library(lib, lambda f, model: functools.partial(lib.jit(f), model), kind, weights, x)

    partial = graph_library(nnx, functools.partial(nnx.jit_partial, graph_updates=False), kind, weights, x)
    del partial["split + merge"], partial["jax.tree.leaves"]
    return {
        "jax.jit": flat_list(weights, x),
        "jaxweave.jit": plain(jaxweave),
        "nnx.jit": plain(nnx),
        "nnx.jit_partial": partial,
        "eqx.filter_jit": equinox(kind, weights, x),
    }


def transformer(lib: ModuleType, layers: int) -> tuple[Any, Any, Callable[..., jax.Array]]:
    """A model, its optimizer and a training step, from the same code for jaxweave and for NNX."""

    class Block(lib.Module):
        def __init__(self, rngs: Any) -> None:
            self.norm1, self.norm2 = lib.LayerNorm(FEATURES, rngs=rngs), lib.LayerNorm(FEATURES, rngs=rngs)
            self.attention = lib.MultiHeadAttention(1, FEATURES, decode=False, rngs=rngs)
            self.up, self.down = lib.Linear(FEATURES, FEATURES, rngs=rngs), lib.Linear(FEATURES, FEATURES, rngs=rngs)

        def __call__(self, x: jax.Array) -> jax.Array:
            x += self.attention(self.norm1(x))
            return x + self.down(lib.relu(self.up(self.norm2(x))))

    def step(model: Any, optimizer: Any, x: jax.Array) -> jax.Array:
        loss, grads = lib.value_and_grad(lambda model: jnp.square(model(x)).mean())(model)
        optimizer.update(model, grads)
        return loss

    rngs = lib.Rngs(0)
    model = lib.Sequential(*(Block(rngs) for _ in range(layers)))
    return model, lib.Optimizer(model, optax.adam(1e-5), wrt=lib.Param), step


def adam_contenders(layers: int) -> Calls:
    x = jnp.asarray(np.random.default_rng(0).normal(size=(2, FEATURES)), jnp.float32)
    *objects, step = transformer(jaxweave, layers)
    graphdef, state = jaxweave.split(objects)
    arrays, treedef = jax.tree.flatten(state)

    @jax.jit
    def pure_step(arrays: list[jax.Array], x: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        objects = jaxweave.merge(graphdef, jax.tree.unflatten(treedef, arrays))
        return step(*objects, x), jax.tree.leaves(jaxweave.state(objects))

    def flat_step() -> jax.Array:
        nonlocal arrays
        loss, arrays = pure_step(arrays, x)
        return loss

    def bound(lib: ModuleType) -> Callable[[], jax.Array]:
        model, optimizer, step = transformer(lib, layers)
        return functools.partial(lib.jit(step), model, optimizer, x)

    return {"jax.jit": flat_step, "jaxweave.jit": bound(jaxweave), "nnx.jit": bound(nnx)}


def seconds_per_call(call: Callable[[], Any], repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        result = call()
        if isinstance(result, jax.Array):
            result.block_until_ready()
    return (time.process_time() - start) / repeats


def race(calls: Calls, rounds: int) -> dict[str, list[float]]:
    """The time of one call in each round. The contenders must first agree on three results in a row."""
    results = [[call() for _ in range(3)] for call in calls.values()]
    if isinstance(results[0][0], jax.Array):
        for result in results:
            np.testing.assert_allclose(result, results[0], rtol=1e-3)
    # What compiling left behind would otherwise be scanned again and again, at the cost of whoever allocates most.
    gc.collect()
    gc.freeze()
    repeats = {name: max(1, round(SECONDS_PER_TURN / seconds_per_call(call, 3))) for name, call in calls.items()}
    times = [{name: seconds_per_call(call, repeats[name]) for name, call in calls.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in times] for name in calls}


def cell(times: list[float] | None, baseline: list[float]) -> str:
    if times is None:
        return ""
    ratio = statistics.median(time / base for time, base in zip(times, baseline, strict=True))
    return f"{statistics.median(times) * 1e6:,.0f} us, {ratio:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--layers", type=int, nargs="*", default=[10, 100, 1000])
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument(
        "--kind",
        choices=["bare", "statics", "linear"],
        default="bare",
        help="a layer has only its weights, four static attributes besides, or is each library's Linear",
    )
    parser.add_argument("--blocks", type=int, default=24, help="the depth of the transformer, or 0 to skip it")
    options = parser.parse_args()
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "flax", "equinox"))
    print(f"Python {platform.python_version()}, {versions}, {platform.machine()}, {jax.default_backend()}\n")
    for layers in options.layers:
        everyone = contenders(layers, options.kind)
        print(f"| {layers} layers | {' | '.join(everyone)} |\n|{'---|' * (len(everyone) + 1)}")
        for task, baseline in BASELINES.items():
            times = race({name: calls[task] for name, calls in everyone.items() if task in calls}, options.rounds)
            print(f"| {task} | {' | '.join(cell(times.get(name), times[baseline]) for name in everyone)} |", flush=True)
        print()
    if options.blocks:
        times = race(adam_contenders(options.blocks), options.rounds)
        print(f"| {options.blocks} transformer blocks | {' | '.join(times)} |\n|{'---|' * (len(times) + 1)}")
        print(f"| Adam step | {' | '.join(cell(each, times['jax.jit']) for each in times.values())} |")


if __name__ == "__main__":
    main()
