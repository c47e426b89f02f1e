"""The `coverage` section."""

import re
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, field_validator

from syncbot.config.section import Section, is_off, is_on, listed
from syncbot.model.names import REGEX

REGEX_ERRORS = (re.error, ValueError, OverflowError, RecursionError)
Format = Literal["cobertura", "lcov", "coveragepy", "jacoco", "clover", "go", "istanbul", "simplecov", "opencover"]
_PERCENT = re.compile(r"(\d{1,3}(?:\.\d{0,20})?|\.\d{1,20})\s*%?")


def _percent(value: Any, also: str = "") -> Decimal:
    found = _PERCENT.fullmatch(str(value).strip())
    if not found or Decimal(found[1]) > 100:
        raise ValueError(f"'{value}' is not {also}a percentage from 0 to 100, such as 80% or 0.5.")
    return Decimal(found[1])


def _target(value: Any) -> Decimal | str:
    return "auto" if str(value).strip().lower() == "auto" else _percent(value, also="'auto' or ")


def _pattern(text: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        if (bare := text.removeprefix("!")).startswith(REGEX):
            re.compile(bare.removeprefix(REGEX))
        else:
            GitIgnoreSpec.from_lines([text])
    except REGEX_ERRORS as error:
        raise ValueError(f"'{text}' is not a valid path pattern: {error}.") from None
    return text


def _fix(text: str) -> str:
    if text.count("::") != 1:
        raise ValueError(f"'{text}' is not a path fix. Write 'old/::new/', 'old/::' or '::new/'.")
    if text.startswith(REGEX):
        _pattern(text.partition("::")[0])
    return text


def _rules(value: Any) -> Any:
    return [] if is_off(value) else [{}] if is_on(value) else listed(value)


def _formats(value: Any) -> Any:
    return [] if is_off(value) else get_args(Format) if is_on(value) else listed(value)


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
_ONE_OR_MORE = BeforeValidator(listed, json_schema_input_type=str | list[str])
Percent = Annotated[Decimal, BeforeValidator(_percent), _NUMBER_OR_TEXT]
Target = Annotated[Decimal | Literal["auto"], BeforeValidator(_target), _NUMBER_OR_TEXT]
Patterns = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], _ONE_OR_MORE]
Fixes = Annotated[tuple[Annotated[str, AfterValidator(_fix)], ...], _ONE_OR_MORE]


class Rule(Section):
    kind: ClassVar[str]
    name: str = ""
    """Tells several rules apart, and ends the name of the commit status."""
    target: Target = "auto"
    """A percentage, or `auto` for the base's project coverage."""
    threshold: Percent = Decimal(0)
    """How many points below the target still pass."""
    informational: bool = False
    """Report the result, but never fail."""
    paths: Patterns = ()
    """The files that the rule looks at. Default: all."""
    if_no_baseline: Literal["pass", "fail"] = "pass"
    """For `target: auto`. A fixed target needs no baseline."""


class ProjectRule(Rule):
    kind = "project"
    removed_code: Literal["adjust-base", "removals-only", "fully-covered-patch", "off"] = "adjust-base"
    """When a fall that comes from deleting tested code is forgiven."""


class PatchRule(Rule):
    kind = "patch"
    min_lines: int = Field(default=0, ge=0)
    """A patch with fewer measured lines than this is exempt."""


R = TypeVar("R", bound=Rule)


class CoverageSettings(Section):
    project: Annotated[
        tuple[ProjectRule, ...], BeforeValidator(_rules, json_schema_input_type=bool | ProjectRule | list[ProjectRule])
    ] = ()
    """One rule, or a list of named ones, for the whole project's coverage."""
    patch: Annotated[
        tuple[PatchRule, ...], BeforeValidator(_rules, json_schema_input_type=bool | PatchRule | list[PatchRule])
    ] = ()
    """The same for the lines that a change adds; in a sync, for the fork's own lines."""
    ignore: Patterns = ()
    """Files that count for nothing."""
    fixes: Fixes = ()
    """`old/::new/` rewrites the start of the paths in reports."""
    components: dict[str, Patterns] = Field(default_factory=dict)
    """Named sets of paths, each with figures of its own."""
    precision: int = Field(default=2, ge=0, le=10)
    """Decimal places shown."""
    round: Literal["down", "up", "nearest"] = "down"
    partials_as_hits: Annotated[
        tuple[Format, ...], BeforeValidator(_formats, json_schema_input_type=bool | Format | list[Format])
    ] = ()
    """Count a line as a hit if any of its branches ran: `true`, or the report formats to do so for."""
    multiline_statements: bool = False
    """Count an edit inside a multi-line Python statement as an edit of that statement."""
    annotations: bool = True
    """In GitHub Actions, mark missed lines on the diff."""
    comment: bool = True
    """Whether coverage goes into the comment, besides the statuses."""

    @property
    def rules(self) -> tuple[ProjectRule | PatchRule, ...]:
        return self.project + self.patch

    @field_validator("project", "patch")
    @classmethod
    def _named_apart(cls, rules: tuple[R, ...]) -> tuple[R, ...]:
        names = [rule.name.casefold() for rule in rules]
        if len(set(names)) < len(names):
            raise ValueError("two rules have the same name. Give each its own `name`.")
        return rules
