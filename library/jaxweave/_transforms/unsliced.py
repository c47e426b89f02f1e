"""The part of a Module that every step of a `scan` sees again, when `StateAxes` slices the rest."""

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxweave._core.pytree import Object
from jaxweave._core.statics import Static
from jaxweave._graph.callables import CAPTURED
from jaxweave._graph.flatten import flatten
from jaxweave._graph.layout import Layout
from jaxweave._transforms.specs import spec_for

_AN_ARRAY = np.zeros(())


class Unsliced(Object):
    """Stands for a node that holds sliced leaves, and has its other entries. It is only ever compared."""


def unsliced(root: Any, axes: Any) -> Any:
    """`root` without the leaves that `axes` slices, and without the nodes below it that hold no others."""
    graph = flatten(root, arguments=True)
    layout = graph.layout
    sliced = {ref for ref, path in layout.paths.items() if isinstance(spec_for(axes, path, graph.pool[ref]), int)}
    if layout.root in sliced:
        return None
    dropped = _above(layout, sliced, captured=False) - _above(layout, set(layout.leaves) - sliced, captured=False)
    mixed = _above(layout, sliced, captured=True) - sliced
    stand_ins = {ref: Unsliced() for ref in mixed if layout.nodes[ref].kind not in CAPTURED}

    def entry(ref: int) -> Any:
        if ref in mixed:
            return stand_ins[ref] if ref in stand_ins else Static(id(graph.pool[ref]))
        # A broadcast number becomes an array once it is carried.
        return _AN_ARRAY if ref >= 0 and layout.nodes[ref].cls is None else graph.pool[ref]

    for ref, stand_in in stand_ins.items():
        vars(stand_in).update({key: entry(child) for key, child in layout.edges(ref) if child not in dropped})
    return entry(layout.root)


def _above(layout: Layout, refs: Iterable[int], *, captured: bool) -> set[int]:
    """These refs and the nodes that lead to them, also through stored functions if `captured`."""
    parents = collections.defaultdict(list)
    for ref, node in enumerate(layout.nodes):
        for child in node.children if captured or node.kind not in CAPTURED else ():
            parents[child].append(ref)
    pending = list(refs)
    found = set(pending)
    while pending:
        new = set(parents[pending.pop()]) - found
        found |= new
        pending += new
    return found
