"""The `pre-commit` section."""

from typing import Any

from pydantic import model_validator

from syncbot.config.section import Section, Strings, is_off, is_on


class HookSettings(Section):
    enabled: bool = True
    autofix: bool = True
    skip: Strings = ()

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return {"enabled": is_on(value)} if is_on(value) or is_off(value) else value
