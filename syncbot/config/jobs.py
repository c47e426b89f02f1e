"""The `jobs` and `runner` sections."""

from typing import Any, Literal

from pydantic import Field

from syncbot.config.section import Section, Strings


class JobRule(Section):
    run: str
    matrix: dict[str, Any] = Field(default_factory=dict)
    install: Strings = ()
    env: dict[str, str] = Field(default_factory=dict)
    reports: Strings = ()
    timeout_minutes: float = Field(default=60, gt=0)
    probe: str | None = None
    if_unavailable: Literal["fail", "skip"] = "fail"


class RunnerSettings(Section):
    parallel: int | None = Field(default=None, ge=1)
