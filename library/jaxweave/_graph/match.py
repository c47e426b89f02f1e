"""Checks live objects against a known GraphDef, ten times faster than flattening them."""

import functools
from collections.abc import Callable, Sequence
from itertools import compress
from operator import is_not
from typing import Any

from jaxweave._core.holdings import INERT, Holdings, is_reference
from jaxweave._core.statics import NotStaticError, Same, Static, fingerprint
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.matcher import Matcher, write_matcher


class Pattern:
    """A GraphDef, made ready to be matched."""

    def __init__(self, graphdef: GraphDef[Any]) -> None:
        self.graphdef = graphdef
        # Statics are first compared by identity. That proves nothing for a volatile one, so it is made to fail.
        self._expected = [static.value if type(static) is Same else static for static in graphdef.statics]
        for position in graphdef.volatile:
            self._expected[position] = object()
        # A function that holds a Module is a static only for as long as that Module is not in the graph.
        statics = [static for static in graphdef.statics if type(static) not in INERT and type(static) is not Static]
        self._strangers = frozenset(id(held) for held in Holdings(statics) if is_reference(held))

    @functools.cached_property
    def _matcher(self) -> Matcher:
        layout = self.graphdef.layout
        matcher: Matcher = layout.cache.get(Pattern) or layout.cache.setdefault(Pattern, write_matcher(layout))
        return matcher

    def match(self, root: Any) -> tuple[GraphDef[Any], list[Any], Callable[[], Graph]] | None:
        """The GraphDef of `root` and the values of its leaves, if flattening it would give an equal GraphDef.

        The third item gives its Graph, which a call that changes nothing does not need.
        """
        match, positions, in_order = self._matcher
        try:
            found = match(root, self._expected)
        except KeyError:
            return None
        if found is None:
            return None
        others, variables, values, statics = found
        if self._strangers and not self._strangers.isdisjoint(map(id, others + variables)):
            return None
        graphdef = self.graphdef if statics is None else self._with_statics(statics, positions)
        if graphdef is None:
            return None
        return graphdef, values, lambda: Graph(graphdef, (*in_order(others + variables), *graphdef.statics[::-1]))

    def _with_statics(self, found: Sequence[Any], positions: list[int]) -> GraphDef[Any] | None:
        """The GraphDef with these statics in it, if those that are other objects have the same fingerprints."""
        statics, keys = list(self.graphdef.statics), {}
        differ = map(is_not, found, map(self._expected.__getitem__, positions))
        for position, value in compress(zip(positions, found, strict=True), differ):
            statics[position] = value
            try:
                if id(value) not in keys:
                    keys[id(value)] = fingerprint(value)[0]
            except NotStaticError:
                return None
            if keys[id(value)] != self.graphdef.fingerprints[position]:
                return None
        return self.graphdef.with_statics(statics)
