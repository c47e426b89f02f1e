"""Frozen values as versioned JSON."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from syncbot.errors import BadInput
from syncbot.model.jobs import HookRun

VERSION = 1
T = TypeVar("T")


class TooNew(BadInput):
    """Written by a later release. It must be left as it is."""


def to_bytes(document: Mapping[str, Any]) -> bytes:
    return json.dumps({"version": VERSION, **document}, sort_keys=True, separators=(",", ":")).encode() + b"\n"


def from_bytes(data: bytes, name: str) -> dict[str, Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}.") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise TooNew(f"{name} has format version {version}, and this syncbot knows only {VERSION}.", "Upgrade syncbot.")
    if version != VERSION:
        raise BadInput(f"{name} was not written by syncbot: it has no format version.")
    return dict(document)


def build(kind: type[T], document: object, name: str) -> T:
    try:
        value: T = _adapter(kind).validate_python(document)  # type: ignore[arg-type]
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise BadInput(f"{name} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def hooks_to_json(run: HookRun) -> dict[str, Any]:
    return asdict(run) | {"fix": run.fix.decode("latin-1")}


def hooks_from_json(document: Mapping[str, Any], name: str) -> HookRun:
    try:
        fix = str(document.get("fix", "")).encode("latin-1")
    except UnicodeEncodeError:
        raise BadInput(f"{name} is damaged: its fix is not a patch.") from None
    return replace(build(HookRun, {**document, "fix": b""}, name), fix=fix)
