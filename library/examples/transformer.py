"""Trains a small transformer to continue counting, on one device and then sharded over eight.

    pip install optax
    python examples/transformer.py

The model names its axes for what they mean. Rules say which of them to spread over which axis of the mesh, so the same
code runs on any mesh, or none. Without eight accelerators it uses eight simulated CPU devices.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxweave as nnx

VOCABULARY, WIDTH, HEADS, LAYERS = 16, 32, 4, 2
BATCH, LENGTH, STEPS = 16, 8, 40
RULES = [("width", "data"), ("heads", "model"), ("hidden", "model"), ("vocabulary", "model"), ("layers", None)]


def named(*axes):
    return {"out_sharding": axes}


class Block(nnx.Module):
    def __init__(self, rngs):
        self.norm1, self.norm2 = nnx.RMSNorm(WIDTH, rngs=rngs), nnx.RMSNorm(WIDTH, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(
            HEADS,
            WIDTH,
            decode=False,
            kernel_metadata=named("width", "heads", None),
            out_kernel_metadata=named("heads", None, "width"),
            use_bias=False,
            rngs=rngs,
        )
        self.up = nnx.Linear(WIDTH, 2 * WIDTH, kernel_metadata=named("width", "hidden"), rngs=rngs)
        self.down = nnx.Linear(2 * WIDTH, WIDTH, kernel_metadata=named("hidden", "width"), rngs=rngs)

    def __call__(self, x):
        x += self.attention(self.norm1(x), is_causal=True)
        return x + self.down(nnx.gelu(self.up(self.norm2(x))))


class Transformer(nnx.Module):
    def __init__(self, rngs):
        self.embed = nnx.Embed(VOCABULARY, WIDTH, embedding_metadata=named("vocabulary", "width"), rngs=rngs)
        self.positions = nnx.Param(0.1 * rngs.normal((LENGTH, WIDTH)))
        # One Block whose arrays have a first axis of layers, which compiles as fast as a single layer.
        self.blocks = nnx.vmap(Block, transform_metadata={nnx.PARTITION_NAME: "layers"})(rngs.split(LAYERS))
        self.norm = nnx.RMSNorm(WIDTH, rngs=rngs)

    def __call__(self, tokens):
        x = self.embed(tokens) + self.positions[...]
        x = nnx.scan(lambda x, block: block(x), out_axes=nnx.Carry)(x, self.blocks)
        return self.embed.attend(self.norm(x))


@nnx.jit
def create():
    """Under `jit`, each device only ever holds its own part of the weights and of Adam's moments."""
    model = Transformer(nnx.Rngs(0))
    return model, nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)


@nnx.jit(donate_argnums=(0, 1))
def train_step(model, optimizer, tokens):
    def loss_of(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(tokens[:, :-1]), tokens[:, 1:]).mean()

    loss, grads = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, grads)
    return loss


def batches():
    """Rows that count up in steps of one or two, so that a prediction needs the token before the last."""
    random = np.random.default_rng(0)
    for _ in range(STEPS):
        start, step = random.integers(0, VOCABULARY, (BATCH, 1)), random.integers(1, 3, (BATCH, 1))
        yield (start + step * np.arange(LENGTH + 1)) % VOCABULARY


def train(place=jnp.asarray):
    model, optimizer = create()
    return model, optimizer, [float(train_step(model, optimizer, place(tokens))) for tokens in batches()]


def train_sharded():
    devices = jax.devices() if jax.device_count() >= 8 else jax.devices("cpu")
    mesh = jax.make_mesh((2, 4), ("data", "model"), (jax.sharding.AxisType.Auto,) * 2, devices=devices[:8])
    with jax.set_mesh(mesh), nnx.logical_axis_rules(RULES):
        return train(lambda tokens: jax.device_put(tokens, jax.P("data")))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 8)
    alone, (model, _, sharded) = train()[2], train_sharded()
    print(f"up.kernel {model.blocks.up.kernel.shape} is sharded as {model.blocks.up.kernel.sharding.spec}")
    for step in (0, STEPS // 2, STEPS - 1):
        print(f"step {step:2}: loss {alone[step]:.5f} on one device, {sharded[step]:.5f} on eight")
    print(f"largest difference: {np.abs(np.subtract(alone, sharded)).max():.1e}")
