"""Text as GitHub will store it, and the hidden markers by which the bot knows its own."""

from dataclasses import dataclass
from urllib.parse import quote

from syncbot.hosts.github.api import Api, Json
from syncbot.process.secrets import redact

BODY_LIMIT = 65_536
TITLE_LIMIT = 256


def fit(text: str, limit: int) -> str:
    """Valid Unicode within the limit, with no secret in it."""
    text = redact(text).encode(errors="replace").decode().replace("\0", "").replace("\r\n", "\n").strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def fit_line(text: str, limit: int) -> str:
    return fit(" ".join(text.split()), limit)


def author_of(item: Json) -> str:
    """A deleted account has no name."""
    return (item.get("user") or {}).get("login") or ""


def body_of(item: Json) -> str:
    return (item.get("body") or "").replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class Marker:
    """The first line of a body. A reply that quotes it starts otherwise."""

    name: str

    @property
    def line(self) -> str:
        return f"<!-- syncbot:{quote(self.name, safe=':/', errors='replace').replace('--', '-%2D')} -->"

    def on(self, body: str) -> str:
        return fit(f"{self.line}\n{body}", BODY_LIMIT)

    def off(self, item: Json) -> str:
        return body_of(item).removeprefix(self.line).removeprefix("\n")

    def is_ours(self, item: Json, api: Api) -> bool:
        """Anyone can type a marker, so the author must be the bot too."""
        if not body_of(item).startswith(self.line):
            return False
        if api.login:
            return author_of(item).lower() == api.login.lower()
        # An App's token cannot ask whose it is. But only the Apps that the owner installed can write here at all.
        return author_of(item).endswith("[bot]") or (item.get("user") or {}).get("type") == "Bot"


def learn_login(api: Api, created: Json) -> None:
    """What we have just made says who we are, which not every token may ask."""
    if author := author_of(created):
        api.login = author
