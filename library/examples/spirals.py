"""Trains a small network to tell three spirals apart, saves it, and restores it.

    pip install optax
    python examples/spirals.py [FILE]

After 300 steps it labels at least 97% of the held-out points correctly.
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
import optax

import jaxweave as nnx

CLASSES = 3
STEPS = 300


class Classifier(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.layers = [nnx.Linear(2, width, rngs=rngs), nnx.Linear(width, width, rngs=rngs)]
        self.norm = nnx.BatchNorm(width, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.05, rngs=rngs)
        self.head = nnx.Linear(width, CLASSES, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        for layer in self.layers:
            x = nnx.relu(layer(x))
        return self.head(self.dropout(self.norm(x)))


def spirals(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels, radius = random.integers(CLASSES, size=count), random.uniform(0.2, 2, count)
    angle = 2 * np.pi * labels / CLASSES + 2.5 * radius + random.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), labels


@nnx.jit
def train_step(model: Classifier, optimizer: nnx.Optimizer, x: jax.Array, labels: jax.Array) -> None:
    def loss(model: Classifier) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(model(x), labels).mean()

    optimizer.update(model, nnx.grad(loss)(model))


@nnx.jit
def accuracy(model: Classifier, x: jax.Array, labels: jax.Array) -> jax.Array:
    return (model(x).argmax(axis=1) == labels).mean()


def save(model: Classifier, file: Path) -> None:
    """Keeps everything but the random streams, with each array named by its path."""
    flat = nnx.to_flat_state(nnx.state(model, nnx.Not(nnx.RngState)))
    with file.open("wb") as stream:
        np.savez(stream, **{json.dumps(path): variable[...] for path, variable in flat})


def restore(model: Classifier, file: Path) -> None:
    with np.load(file) as arrays:
        nnx.update(model, nnx.from_flat_state({tuple(json.loads(name)): arrays[name] for name in arrays}))


def main(file: Path) -> tuple[float, float]:
    """Returns the held-out accuracy of the trained model and of the restored one."""
    random = np.random.default_rng(0)
    model = Classifier(32, nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for _ in range(STEPS):
        train_step(model, optimizer, *spirals(random, 128))
    save(model, file)

    fresh = Classifier(32, nnx.Rngs(1))
    restore(fresh, file)
    held_out = spirals(random, 1000)
    model.eval()
    fresh.eval()
    return float(accuracy(model, *held_out)), float(accuracy(fresh, *held_out))


if __name__ == "__main__":
    target = Path(sys.argv[1] if len(sys.argv) > 1 else "spirals.npz")
    trained, restored = main(target)
    print(f"Held-out accuracy: {trained:.1%} after training, {restored:.1%} after restoring from {target}")
