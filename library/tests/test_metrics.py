"""Metrics and moving averages, against NumPy."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, assert_close, param

RANDOM = np.random.default_rng(0)
LOSSES, LOGITS, LABELS = (
    RANDOM.normal(100, 1, (3, 2, 4)),
    RANDOM.normal(size=(3, 2, 4, 3)),
    RANDOM.integers(0, 3, (3, 2, 4)),
)
MASK = np.array([True, False, True, True])


@pytest.mark.parametrize("mask", [None, MASK, dict.fromkeys(["loss", "accuracy", "spread"], MASK)])
def test_metrics_add_up_over_batches_under_jit(mask):
    metrics = nnx.MultiMetric(
        loss=nnx.metrics.Average("loss"), accuracy=nnx.metrics.Accuracy(), spread=nnx.metrics.Welford("loss")
    )
    update = nnx.jit(lambda metrics, **batch: metrics.update(mask=mask, **batch))
    update(metrics, loss=LOSSES[0] * 9, logits=LOGITS[1], labels=LABELS[0])
    metrics.reset()
    assert np.isnan(metrics.compute()["loss"])
    for loss, logits, labels in zip(LOSSES, LOGITS, LABELS, strict=True):
        update(metrics, loss=loss, logits=logits, labels=labels)
    counted = np.s_[..., MASK] if mask is not None else ...
    losses, right = LOSSES[counted], (LOGITS.argmax(-1) == LABELS)[counted]
    spread = nnx.metrics.Statistics(losses.mean(), losses.std() / np.sqrt(losses.size), losses.std())
    assert_close(metrics.compute(), {"loss": losses.mean(), "accuracy": right.mean(), "spread": spread})


def test_a_threshold_makes_accuracy_binary():
    accuracy = nnx.metrics.Accuracy(threshold=0.5)
    accuracy.update(logits=jnp.array([0.5, 0.2, 0.9, 0.1]), labels=jnp.array([1, 0, 0, 0]))
    assert accuracy.compute() == 0.75


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"logits": LOGITS, "labels": LABELS[0]}, "do not fit labels"),
        ({"logits": LOGITS, "labels": LOSSES}, "integers and not float32"),
        ({"logits": LOGITS, "labels": LABELS}, r"Average.update needs values=\.\.\."),
        ({"mask": {"typo": MASK}}, r"masks for \['typo'\]"),
    ],
)
def test_a_batch_that_does_not_fit_is_named(batch, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nnx.MultiMetric(accuracy=nnx.metrics.Accuracy(), loss=nnx.metrics.Average()).update(**batch)


def test_a_moving_average_follows_the_model():
    model = Box(w=param(0), rngs=nnx.Rngs(0), seen=nnx.BatchStat(jnp.array(0)))
    ema = nnx.EMA(model, 0.75)
    averaged = ema.apply_to(model)

    @nnx.jit(donate_argnums=(0, 1))
    def step(model, ema):
        model.w[...], model.seen[...] = 8.0, model.seen + 1
        ema.update(model)

    step(model, ema)
    step(model, ema)
    assert (model.w[...], averaged.w[...], averaged.seen[...]) == (8, 3.5, 2)
    with pytest.raises(ValueError, match="selects nothing"):
        nnx.EMA(model, 0.5, only=nnx.Cache)
