"""Frozen values as versioned JSON."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar, get_args

from syncbot.errors import BadInput, TooNew
from syncbot.model.history import CommitId, TreeId

VERSION = 1
MAX_VALUES = 1_000_000
T = TypeVar("T")
_STRING_OR_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{,:])', re.DOTALL)
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# The other halves of pairs stand for bytes that were not UTF-8.
_NO_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_MOST_ERRORS_LISTED = 1000


def to_bytes(document: Mapping[str, Any]) -> bytes:
    return json.dumps({"version": VERSION, **document}, sort_keys=True, separators=(",", ":")).encode() + b"\n"


def from_bytes(data: bytes, name: str) -> dict[str, Any]:
    if _has_too_many_values(data):
        raise BadInput(f"{name} has more than {MAX_VALUES:,} keys and values, the limit for a stored document.")
    try:
        document = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}.") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise TooNew(name, version, VERSION)
    if version != VERSION:
        raise BadInput(f"{name} was not written by syncbot: it has no format version.")
    return dict(document)


def _has_too_many_values(data: bytes) -> bool:
    """Three bytes of JSON can take a hundred in memory, so a limit on size is not enough."""
    if sum(map(data.count, b"[{,:")) <= MAX_VALUES:
        return False
    tokens = list(islice((bool(token[1]) for token in _STRING_OR_VALUE.finditer(data)), 2 * MAX_VALUES + 1))
    return len(tokens) > 2 * MAX_VALUES or sum(tokens) > MAX_VALUES


def build(kind: type[T], document: object, name: str) -> T:
    # Not at the top: a worker, and a run with nothing to do, build nothing and should not wait for pydantic.
    from pydantic import ValidationError

    try:
        value: T = _adapter(kind).validate_python(document)  # type: ignore[arg-type]
    except ValidationError as invalid:
        if invalid.error_count() > _MOST_ERRORS_LISTED:
            raise BadInput(f"{name} is damaged: {invalid.error_count():,} of its values are wrong.") from None
        first = invalid.errors()[0]
        raise BadInput(f"{name} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    _check_strings(value, name)
    return value


def _check_strings(value: object, name: str, key: str = "", is_id: bool = False) -> None:
    """These go on to git, as arguments and as bytes."""
    if isinstance(value, str):
        if is_id and not _OBJECT_ID.fullmatch(value):
            raise BadInput(f"{name} is damaged: its {key} is not an object id.")
        if _NO_CHARACTER.search(value):
            raise BadInput(f"{name} is damaged: its {key} is not valid text.")
    elif is_dataclass(value):
        for field in fields(value):
            holds_ids = any(kind is CommitId or kind is TreeId for kind in (field.type, *get_args(field.type)))
            _check_strings(getattr(value, field.name), name, field.name, holds_ids)
    elif isinstance(value, tuple | Mapping):
        for item in (*value, *value.values()) if isinstance(value, Mapping) else value:
            _check_strings(item, name, key, is_id)


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
