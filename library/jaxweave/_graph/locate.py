"""Finds the leaf of a graph that each entry of a state belongs to: by name, never by position."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from jaxweave._core.paths import Key, as_index, spell
from jaxweave._core.state import State
from jaxweave._graph.kinds import OBJECT, STATIC, Branch, kind_of
from jaxweave._graph.layout import Layout
from jaxweave.errors import StructureError


def locate(layout: Layout, state: Any, start: int | None = None) -> Iterator[tuple[int, Any]]:
    """Pairs the entries of `state` with leaf refs. It may be a State, nested containers or a Module."""
    children = layout.children
    # The third item links to the keys above, from which a path is spelled only if there is an error.
    pending: list[tuple[int, Any, Any]] = [(layout.root if start is None else start, state, None)]
    modules = set()
    while pending:
        ref, value, trail = pending.pop()
        if ref >= 0 and not isinstance(layout.nodes[ref].kind, Branch):
            yield ref, value
            continue
        if type(value) is not dict and kind_of(type(value)) is OBJECT:
            if id(value) in modules:
                continue
            modules.add(id(value))
        known = children[ref] if ref >= 0 else {}
        for key, item in _entries(value, trail):
            child = known.get(key)
            if child is None and (child := known.get(as_index(key))) is None:
                raise StructureError(_unknown(key, known, trail))
            if child >= 0 or kind_of(type(item)) is not STATIC or isinstance(value, Mapping):
                pending.append((child, item, (trail, key)))


def _entries(value: Any, trail: Any) -> Any:
    if type(value) is dict:
        return value.items()
    if isinstance(value, State):
        return value.raw_mapping.items()
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(kind := kind_of(type(value)), Branch):
        return zip(*kind.read(value)[1:], strict=True)
    if value is None:
        return ()
    raise StructureError(
        f"The state has a {type(value).__name__} at {_spell(trail)}, where the graph has no Variable or array."
    )


def _unknown(key: Key, known: Mapping[Key, int], trail: Any) -> str:
    close = difflib.get_close_matches(str(key), [str(name) for name, ref in known.items() if ref >= 0], n=1)
    advice = f"Did you mean {close[0]!r}?" if close else "Remove it from the state, or add it to the model first."
    return f"The state has {_spell((trail, key))}, but the graph does not. {advice}"


def _spell(trail: Any) -> str:
    keys = []
    while trail is not None:
        trail, key = trail
        keys.append(key)
    return spell(reversed(keys))
