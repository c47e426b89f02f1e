"""NNX's bridge to Linen is left out. This module is here so that an import of it leads to the advice."""

from typing import NoReturn

from jaxweave._left_out import missing


def __getattr__(name: str) -> NoReturn:
    raise missing("bridge")
