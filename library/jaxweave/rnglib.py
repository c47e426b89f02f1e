"""Random streams, under the name that NNX has for their module."""

from jaxweave._training.rngs import RngCount, RngKey, Rngs, RngState, RngStream
from jaxweave._training.splitting import fork_rngs, reseed, restore_rngs, split_rngs, with_rngs

__all__ = [
    "RngCount",
    "RngKey",
    "RngState",
    "RngStream",
    "Rngs",
    "fork_rngs",
    "reseed",
    "restore_rngs",
    "split_rngs",
    "with_rngs",
]
