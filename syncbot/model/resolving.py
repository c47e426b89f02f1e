"""What a `resolve` rule asks of project code, and what comes back."""

import base64
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from syncbot.model.history import CommitId
from syncbot.model.names import digest

INPUTS = ".syncbot-conflict"
"""The folder of a request's commit that holds `SIDE/N`: each side of the Nth path."""
SIDES = ("base", "ours", "theirs")
RESULT = "result"
MOST_ANSWER_BYTES = 32 << 20


@dataclass(frozen=True)
class RuleRequest:
    kind: str
    """`format`, `regenerate` or `driver`."""
    run: str | None
    """None to format with the checkout's pre-commit hooks."""
    checkout: CommitId
    paths: tuple[str, ...]
    timeout_seconds: float

    @property
    def key(self) -> str:
        return f"command-{digest(asdict(self))}"

    def names(self, number: int) -> list[str]:
        """Under which the answer may give contents for a path. It may give nothing else."""
        return [f"{side}/{number}" for side in (SIDES if self.kind == "format" else [RESULT])]


@dataclass(frozen=True)
class RuleAnswer:
    contents: Mapping[str, str] = field(default_factory=dict)
    """In base64, by the request's names."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why there are none, by path."""

    def content(self, name: str) -> bytes | None:
        return base64.b64decode(self.contents[name]) if name in self.contents else None
