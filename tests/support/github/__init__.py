"""A stateful GitHub on loopback, over real bare repositories. The `github` fixture says how to use it."""

from tests.support.github.double import GitHubDouble
from tests.support.github.hosted import HostedRepo

__all__ = ["GitHubDouble", "HostedRepo"]
