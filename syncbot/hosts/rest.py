"""Requests to a forge's REST API, under our own retry policy.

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
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from syncbot import __version__
from syncbot.errors import NeedsPerson, Unavailable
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
class ApiDialect:
    """How one forge's API differs from another's."""

    name: str
    media_type: str
    url_variable: str
    token_variable: str
    advise: Callable[[int, str, str, bool], str]
    """What to do about a refusal, given its status, its words, the path, and whether a token was sent."""


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int = 5
    timeout: int = 15
    first_pause: float = 0.5
    longest_wait: float = 300
    """A rate limit that lasts longer ends the run. The next one starts from the remote's state anyway."""
    sleep: Callable[[float], None] = time.sleep

    def back_off(self, attempt: int, at_least: float = 0) -> None:
        pause = self.first_pause * 2**attempt * random.uniform(1, 1.25)
        self.sleep(min(max(pause, at_least), self.longest_wait))

    def polls(self) -> Iterator[None]:
        """Yield once for each attempt, with a growing pause between them."""
        yield
        for attempt in range(self.attempts - 1):
            self.back_off(attempt)
            yield


class Rejected(Unavailable):
    """The forge understood a request and said no."""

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
    is_found: bool = False
    """The reply was lost, and `data` is the write's effect, as the caller found it afterwards."""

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
        self,
        dialect: ApiDialect,
        url: str,
        credentials: Credentials | None,
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.dialect = dialect
        self.url = url
        self.credentials = credentials
        self.warn = warn
        self.retry = RetryPolicy()
        self._lock = threading.Lock()
        self._writes: deque[float] = deque(maxlen=_WRITES_A_MINUTE)

    @cached_property
    def login(self) -> str | None:
        return self.credentials.login(self) if self.credentials else None

    def learn_login(self, author: str) -> None:
        """What we have just made says who we are, which not every token may ask."""
        if author:
            self.login = author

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

    def send_once(self, verb: str, path: str, body: Json, read: Callable[[Json], T], find: Callable[[], T | None]) -> T:
        """A write that is not safe to repeat. After a lost reply, `find` looks for what `read` would have given."""
        self._require_token(verb, path)
        reply = self.request(verb, path, body=body, done=find)
        return cast(T, reply.data) if reply.is_found else read(reply.data if isinstance(reply.data, dict) else {})

    def send(self, verb: str, path: str, body: Json | None = None) -> Json:
        """A write that is safe to repeat."""
        self._require_token(verb, path)
        data = self.request(verb, path, body=body).data
        return data if isinstance(data, dict) else {}

    def _require_token(self, verb: str, path: str) -> None:
        if not self.credentials:
            advice = self.dialect.advise(401, "", path, False)
            raise Unavailable(f"Writing to {self.dialect.name} needs a token ({verb} {path}).", advice)

    def request(
        self,
        verb: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        done: Callable[[], Any] | None = None,
    ) -> Reply:
        for attempt in range(self.retry.attempts):
            reply = self._exchange(verb, path, query or {}, body)
            last = attempt + 1 == self.retry.attempts
            if reply.is_rate_limit:
                self._wait_out(reply, attempt, last)
            elif reply.is_inconclusive:
                if not last:
                    self.retry.back_off(attempt, _number(reply.headers.get("retry-after")) or 0)
                if done and (effect := done()):
                    return Reply(200, {}, effect, is_found=True)
            elif reply.status >= 300:
                raise Rejected(
                    f"{self.dialect.name} refused {verb} {path} ({reply.status}): {reply.words}",
                    self.dialect.advise(reply.status, reply.words, path, bool(self.credentials)),
                    reply.status,
                    reply.words,
                )
            else:
                return reply
        raise Unavailable(
            f"{self.url} failed {self.retry.attempts} times on {verb} {path}: {reply.words}",
            f"Check {self.dialect.url_variable} and the network, then run again.",
        )

    def _wait_out(self, reply: Reply, attempt: int, last: bool) -> None:
        seconds = _number(reply.headers.get("retry-after"))
        reset = _number(reply.headers.get("x-ratelimit-reset"))
        if seconds is None and reset is not None and reply.headers.get("x-ratelimit-remaining") == "0":
            seconds = max(reset - time.time(), 0) + 1
        if seconds is None:
            seconds = 60 * 2**attempt
        if last or seconds > self.retry.longest_wait:
            more = "" if self.credentials else f" A token in {self.dialect.token_variable} raises the limit."
            raise Unavailable(
                f"{self.dialect.name}'s rate limit is used up: {reply.words}",
                f"Run again in {seconds // 60 + 1:.0f} min.{more}",
            )
        if seconds >= 30:
            self.warn(f"Waiting {seconds:.0f} s for {self.dialect.name}'s rate limit.")
        self.retry.sleep(seconds)

    def _exchange(self, verb: str, path: str, query: Mapping[str, str], body: Json | None) -> Reply:
        headers = {"Accept": self.dialect.media_type}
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
                    f"{self.dialect.name}'s API cannot name {error.object}, which is not UTF-8.", "Rename it."
                ) from None
        try:
            return Reply(status, replied, json.loads(text) if text.strip() else None)
        except ValueError:
            return Reply(status, replied, None) if status >= 300 else Reply(0, {}, {"message": "the reply is not JSON"})

    def _pace(self) -> None:
        if len(self._writes) == _WRITES_A_MINUTE and (early := self._writes[0] + 60 - time.monotonic()) > 0:
            self.retry.sleep(early)
        self._writes.append(time.monotonic())

    @cached_property
    def _requester(self) -> "Requester":
        from github import Github

        return Github(
            base_url=self.url,
            timeout=self.retry.timeout,
            user_agent=f"syncbot/{__version__}",
            retry=0,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def _shaped(self, path: str, data: Any, shape: type[T]) -> T:
        if not isinstance(data, shape):
            raise Unavailable(
                f"{self.url}{path} does not answer as {self.dialect.name}'s API does.",
                f"Check {self.dialect.url_variable}.",
            )
        return data


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"\d{1,12}(\.\d+)?", text.strip()) else None


def _root_cause(error: BaseException) -> str:
    """requests wraps `Connection refused` in three layers of object addresses."""
    while inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
