"""Requests to the REST API, under our own retry policy.

PyGithub carries them. Its own retries are off, since they resend a POST whose reply was lost, and its objects are
not used, since they fetch whatever address a reply names.
"""

import json
import random
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from urllib.parse import parse_qsl, urlsplit

from syncbot import __version__
from syncbot.errors import NeedsPerson, Unavailable
from syncbot.hosts.github import advice
from syncbot.process.secrets import redact

if TYPE_CHECKING:
    from github.Requester import Requester

Json = dict[str, Any]
T = TypeVar("T")
MAX_PAGES = 1000
# GitHub allows 80 requests a minute that create content.
_WRITES_A_MINUTE = 75
_NEXT_PAGE = re.compile(r'<([^>]*)>\s*;\s*rel="?next')


class Credentials(Protocol):
    def token(self) -> str: ...

    def login(self, api: "Api") -> str | None:
        """Whose token it is, if that can be known."""


@dataclass(frozen=True)
class Patience:
    attempts: int = 5
    timeout: int = 15
    first_pause: float = 0.5
    longest_wait: float = 300
    """A rate limit that lasts longer ends the run. The next one starts from the remote's state anyway."""
    sleep: Callable[[float], None] = time.sleep


class Rejected(Unavailable):
    """GitHub understood a request and said no."""

    def __init__(self, message: str, advice: str, status: int, words: str) -> None:
        super().__init__(message, advice)
        self.status = status
        self.words = words


@dataclass(frozen=True)
class Reply:
    status: int
    """0 when no whole reply came."""
    headers: Mapping[str, str]
    data: Any

    @property
    def words(self) -> str:
        """What an error reply says, on one line."""
        data = self.data if isinstance(self.data, dict) else {}
        errors = data["errors"] if isinstance(data.get("errors"), list) else []
        details = [
            error.get("message") or f"{error.get('field')} is {error.get('code')}" if isinstance(error, dict) else error
            for error in errors
        ]
        text = ": ".join(str(part) for part in (data.get("message"), *details) if part)
        return redact(" ".join(text.split()))[:500] or f"HTTP {self.status}"

    @property
    def is_rate_limit(self) -> bool:
        signs = "retry-after" in self.headers, self.headers.get("x-ratelimit-remaining") == "0"
        return self.status == 429 or (self.status == 403 and (any(signs) or "rate limit" in self.words.lower()))

    @property
    def is_inconclusive(self) -> bool:
        """The request may have taken effect, or not."""
        return self.status in (0, 408) or (self.status >= 500 and self.status != 501)


class Api:
    def __init__(
        self, url: str, credentials: Credentials | None, warn: Callable[[str], None] = lambda text: None
    ) -> None:
        self.url = url
        self.credentials = credentials
        self.warn = warn
        self.patience = Patience()
        self._lock = threading.Lock()
        self._writes: deque[float] = deque(maxlen=_WRITES_A_MINUTE)

    @cached_property
    def login(self) -> str | None:
        return self.credentials.login(self) if self.credentials else None

    def get(self, path: str) -> Json:
        return self._shaped(path, self.request("GET", path).data, dict)

    def pages(self, path: str, within: str | None = None, **query: str) -> Iterator[Json]:
        """Every item of a list, which may be under the key `within`. A page is fetched when it is reached."""
        query = query | {"per_page": "100"}
        for _ in range(MAX_PAGES):
            reply = self.request("GET", path, query=query)
            items = self._shaped(path, reply.data, dict).get(within) if within else reply.data
            yield from (self._shaped(path, item, dict) for item in self._shaped(path, items or [], list))
            following = _NEXT_PAGE.search(reply.headers.get("link", ""))
            if not following or not items:
                return
            # Only the link's query is used, so no reply can send the token elsewhere.
            query = query | dict(parse_qsl(urlsplit(following[1]).query))
        raise Unavailable(f"{self.url}{path} has more than {MAX_PAGES} pages.")

    def send(self, verb: str, path: str, body: Json | None = None, done: Callable[[], Any] | None = None) -> Json:
        """A write. One that is not safe to repeat gives `done`, which looks for its effect after a lost reply."""
        if not self.credentials:
            raise Unavailable(f"Writing to GitHub needs a token ({verb} {path}).", advice.NO_TOKEN)
        data = self.request(verb, path, body=body, done=done).data
        return data if isinstance(data, dict) else {}

    def request(
        self,
        verb: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        done: Callable[[], Any] | None = None,
    ) -> Reply:
        for attempt in range(self.patience.attempts):
            reply = self._exchange(verb, path, query or {}, body)
            last = attempt + 1 == self.patience.attempts
            if reply.is_rate_limit:
                self._wait_out(reply, attempt, last)
            elif reply.is_inconclusive:
                if not last:
                    self._back_off(reply, attempt)
                if done and (effect := done()):
                    return Reply(200, {}, effect)
            elif reply.status >= 300:
                raise Rejected(
                    f"GitHub refused {verb} {path} ({reply.status}): {reply.words}",
                    advice.for_reply(reply.status, reply.words, path, signed_in=bool(self.credentials)),
                    reply.status,
                    reply.words,
                )
            else:
                return reply
        raise Unavailable(
            f"{self.url} failed {self.patience.attempts} times on {verb} {path}: {reply.words}",
            "Check GITHUB_API_URL and the network, then run again.",
        )

    def _back_off(self, reply: Reply, attempt: int) -> None:
        pause = self.patience.first_pause * 2**attempt * random.uniform(1, 1.25)
        self.patience.sleep(min(max(pause, _number(reply.headers.get("retry-after")) or 0), self.patience.longest_wait))

    def _wait_out(self, reply: Reply, attempt: int, last: bool) -> None:
        seconds = _number(reply.headers.get("retry-after"))
        reset = _number(reply.headers.get("x-ratelimit-reset"))
        if seconds is None and reset is not None and reply.headers.get("x-ratelimit-remaining") == "0":
            seconds = max(reset - time.time(), 0) + 1
        if seconds is None:
            seconds = 60 * 2**attempt
        if last or seconds > self.patience.longest_wait:
            more = "" if self.credentials else " A token in GITHUB_TOKEN raises the limit."
            raise Unavailable(
                f"GitHub's rate limit is used up: {reply.words}", f"Run again in {seconds // 60 + 1:.0f} min.{more}"
            )
        if seconds >= 30:
            self.warn(f"Waiting {seconds:.0f} s for GitHub's rate limit.")
        self.patience.sleep(seconds)

    def _exchange(self, verb: str, path: str, query: Mapping[str, str], body: Json | None) -> Reply:
        headers = {"Accept": "application/vnd.github+json"}
        if self.credentials:
            token = self.credentials.token()
            # Only an App's own signature, a JWT, must be a bearer. The older scheme is the one that all servers know.
            headers["Authorization"] = f"{'Bearer' if token.startswith('eyJ') else 'token'} {token}"
        with self._lock:
            if verb != "GET":
                self._pace()
            try:
                status, replied, text = self._requester.requestJson(verb, path, dict(query), headers, body)
            except (OSError, RuntimeError, AssertionError) as error:
                # The first is any failure of requests; the others are PyGithub declining a redirect.
                return Reply(0, {}, {"message": _root_cause(error)})
            except UnicodeEncodeError as error:
                raise NeedsPerson(
                    f"GitHub's API cannot name {error.object}, which is not UTF-8.", "Rename it."
                ) from None
        try:
            return Reply(status, replied, json.loads(text) if text.strip() else None)
        except ValueError:
            return Reply(status, replied, None) if status >= 300 else Reply(0, {}, {"message": "the reply is not JSON"})

    def _pace(self) -> None:
        if len(self._writes) == _WRITES_A_MINUTE and (early := self._writes[0] + 60 - time.monotonic()) > 0:
            self.patience.sleep(early)
        self._writes.append(time.monotonic())

    @cached_property
    def _requester(self) -> "Requester":
        from github import Github

        return Github(
            base_url=self.url,
            timeout=self.patience.timeout,
            user_agent=f"syncbot/{__version__}",
            retry=0,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def _shaped(self, path: str, data: Any, shape: type[T]) -> T:
        if not isinstance(data, shape):
            raise Unavailable(f"{self.url}{path} does not answer as GitHub's API does.", "Check GITHUB_API_URL.")
        return data


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"\d{1,12}(\.\d+)?", text.strip()) else None


def _root_cause(error: BaseException) -> str:
    """requests wraps `Connection refused` in three layers of object addresses."""
    while inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
