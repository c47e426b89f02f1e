"""The `land` section."""

from typing import Literal

from pydantic import Field

from syncbot.config.section import Section


class LandSettings(Section):
    label: str = Field(default="pull ready", min_length=1)
    """`syncbot land` takes approved pull requests that carry it."""
    method: Literal["merge", "squash"] = "merge"
    delete_branch: bool = True
    """Delete a landed pull request's branch, if it is in the fork."""
