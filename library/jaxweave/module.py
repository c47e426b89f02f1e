"""Module, under the name that NNX has for its module."""

from jaxweave._nn.capture import capture
from jaxweave._nn.module import Module, iter_modules
from jaxweave._nn.views import view, view_info, with_attributes

__all__ = ["Module", "capture", "iter_modules", "view", "view_info", "with_attributes"]
