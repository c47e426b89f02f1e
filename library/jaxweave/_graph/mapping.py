"""Functions over all the parts of a graph."""

import collections
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from jaxweave._core.compat import graph_mode
from jaxweave._core.filters import Filter, to_predicate
from jaxweave._core.levels import Reference, check_writable, current_level
from jaxweave._core.marks import MARKS
from jaxweave._core.paths import Path, rank, sorted_slots, spell
from jaxweave._core.state import nest
from jaxweave._core.variable import Variable
from jaxweave._graph.flatten import flatten
from jaxweave._graph.iterate import iter_graph
from jaxweave._graph.kinds import Branch, kind_of
from jaxweave._graph.split import clone, merge

A = TypeVar("A")


@graph_mode
def map_graph(f: Callable[[Path, Any], Any], node: A, /, *, recreate_variables: bool = True) -> A:
    """A copy of a graph with `f(path, leaf)` for each Variable or array. A bare result goes into a like Variable.

    `f` is given copies of the Variables, unless `recreate_variables` is off.
    """
    graph = flatten(clone(node) if recreate_variables else node)
    mapped: A = merge(graph.graphdef, nest((path, f(path, leaf)) for path, leaf in graph.items()))
    return mapped


@graph_mode
def recursive_map(f: Callable[[Path, Any], Any], node: Any, /) -> Any:
    """A copy of a graph in which `f(path, part)` replaces each part, children first: the way to exchange layers.

    The copy shares the Variables that `f` leaves. A shared part is mapped once, and stays shared.
    """
    done: dict[int, tuple[Any, Any]] = {}

    def visit(path: Path, part: Any) -> Any:
        if id(part) in done:
            return done[id(part)][1]
        kind = kind_of(type(part))
        if kind.identity:
            done[id(part)] = part, part  # What a cycle finds.
        result = f(path, with_mapped_children(path, part, kind) if isinstance(kind, Branch) else part)
        if kind.identity:
            done[id(part)] = part, result
        return result

    def with_mapped_children(path: Path, part: Any, kind: Branch) -> Any:
        aux, keys, held = kind.read(part)
        children = list(held)
        for slot in sorted_slots(keys):
            if keys[slot] != MARKS:
                children[slot] = visit((*path, keys[slot]), held[slot])
        if not kind.mutable:
            return kind.make(type(part), aux, keys, children, current_level())
        kind.fill(part, aux, keys, children)
        return part

    return visit((), clone(node, variables=False))


def find_duplicates(node: Any, /, *, only: Filter = ...) -> list[list[Path]]:
    """For each Module or Variable that a graph holds in several places, the paths to them."""
    graph, predicate = flatten(node), to_predicate(only)
    layout = graph.layout
    places: dict[int, list[Path]] = collections.defaultdict(list, {layout.root: [()]})
    for path, parent in layout.walk(layout.root):
        for key, ref in layout.edges(parent):
            places[ref].append((*path, key))
    return [
        sorted(paths, key=rank)
        for ref, paths in sorted(places.items())
        if len(paths) > 1 and isinstance(graph.pool[ref], Reference) and predicate(paths[0], graph.pool[ref])
    ]


def set_metadata(node: Any, /, *, only: Filter = Variable, **metadata: Any) -> None:
    """Adds metadata to every Variable of a graph that `only` selects."""
    predicate = to_predicate(only)
    selected = [(path, leaf) for path, leaf in iter_graph(node) if isinstance(leaf, Variable) and predicate(path, leaf)]
    for path, variable in selected:
        check_writable(variable, functools.partial(spell, path))
    for _, variable in selected:
        variable.set_metadata(variable.get_metadata() | metadata)
