"""Optimizers, under the name that NNX has for their module."""

from jaxweave._training.optimizer import ModelAndOptimizer, OptArray, Optimizer, OptState, OptVariable

__all__ = ["ModelAndOptimizer", "OptArray", "OptState", "OptVariable", "Optimizer"]
