"""What all sections of the config share: key spelling, forgiving types, and errors that a person can act on."""

import difflib
import re
import types
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from syncbot.config.document import Document

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_ERRORS = 200


class Section(BaseModel):
    """A field's docstring is its description in the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        defer_build=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if value is None else value
        keys = _keys(cls)
        return {key: item for key, item in value.items() if item is not None or key not in keys}


def listed(value: Any) -> Any:
    """One value where a list is expected is a list of one."""
    return [value] if isinstance(value, str | dict) else value


def is_off(value: Any) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in ("false", "no", "off"))


def is_on(value: Any) -> bool:
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes", "on"))


Strings = Annotated[tuple[str, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])]
S = TypeVar("S", bound=BaseModel)


def validate(document: Document, schema: type[S]) -> S:
    """Raises `BadInput` with every error in the file at once. A validator's `ValueError` is shown as it is worded."""
    try:
        value = schema.model_validate(document.value)
    except ValidationError as invalid:
        errors = invalid.errors()[:MAX_ERRORS]
        for error in errors:
            if not _follows_from_another(error, errors):
                document.complain(error["loc"], _explain(error, schema))
        document.raise_complaints()
        raise
    document.raise_complaints()
    return value


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    nearest = _nearest(word, choices)
    return f"Did you mean '{nearest}'?" if nearest else f"Choose from: {', '.join(choices)}."


def _nearest(word: str, choices: Sequence[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower().replace("_", "-"), choices, n=1)), None)


def _follows_from_another(error: "ErrorDetails", errors: Sequence["ErrorDetails"]) -> bool:
    """A misspelt key is one mistake, though the right key is missing too."""
    return error["type"] == "missing" and any(
        other["type"] == "extra_forbidden"
        and other["loc"][:-1] == error["loc"][:-1]
        and _nearest(str(other["loc"][-1]), [str(error["loc"][-1])])
        for other in errors
    )


_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "keys with values",
    "model": "keys with values",
}


def _explain(error: "ErrorDetails", schema: type[BaseModel]) -> str:
    location, given, kind = error["loc"], error["input"], error["type"]
    key = next((f"'{part}'" for part in reversed(location) if isinstance(part, str)), "the file")
    if kind == "extra_forbidden":
        return f"unknown key {key}. {suggestion(str(location[-1]), _keys(_type_at(schema, location[:-1])))}"
    if kind == "missing":
        return f"missing key {key}."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    shown = {dict: "keys with values", list: "a list", type(None): "empty"}.get(type(given), f"'{given}'")
    if kind in ("literal_error", "enum"):
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{key} cannot be {shown}. {suggestion(str(given), choices)}"
    if kind.endswith(("_type", "_parsing", "_number")) and (expected := _EXPECTED.get(kind.partition("_")[0])):
        return f"{key} takes {expected}, not {shown}."
    return f"{key}{error['msg'].removeprefix('Input').removeprefix('String')}, not {shown}."


def _keys(section: Any) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in getattr(section, "model_fields", {}).items()}


def _type_at(kind: Any, location: Sequence[str | int]) -> Any:
    while get_origin(kind) in (Annotated, Union, types.UnionType):
        kind = get_args(kind)[0]
    if not location:
        return kind
    if get_origin(kind) is None:
        return _type_at(_keys(kind).get(str(location[0])), location[1:])
    return _type_at(get_args(kind)[0 if get_origin(kind) in (tuple, list) else 1], location[1:])
