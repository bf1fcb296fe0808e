"""The resources that reads and writes may use."""

from __future__ import annotations

import hashlib
import operator
import os
import uuid
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from . import _core
from ._core import Context as CoreContext
from ._keys import require


class Context:
    """Threads, memory and network settings. Views that share a context share its cache.

    threads: how many decode or encode at once. By default, one for each core.
    cache_bytes: the budget for decoded chunks. The cache sees the writes made through it, and
        no others.
    bytes_in_flight: bounds the memory of the chunks that are worked on at once.
    requests_in_flight: the same for the requests of one operation to a server.
    timeout: the seconds that connecting may take, and that a transfer may stand still.
    trusted: folders and URL prefixes that links and references may also lead to.
    headers: sent with each request, but not along a redirect or reference to another origin. They
        stay out of pickles, so a process that unpickles a view needs a context with the same ones.
    forbidden_is_absent: takes 403 for an absent chunk, as a bucket that may not be listed means it.
    requester_pays: agrees to pay for requests to S3 buckets that ask for it.
    part_bytes: a larger object goes to S3 in parts of this size.
    sole_writer: promises that no other process writes the same arrays meanwhile. Without it, a
        store that cannot keep writers apart takes only whole chunks and shards, and no append.

    All copies of a context that are unpickled in one process are one context.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        cache_bytes: int = 0,
        bytes_in_flight: int = 1 << 30,
        requests_in_flight: int = 64,
        timeout: int = 15,
        trusted: Iterable[str | bytes | os.PathLike[str]] = (),
        headers: Mapping[str, str] | None = None,
        forbidden_is_absent: bool = False,
        requester_pays: bool = False,
        part_bytes: int = 64 << 20,
        sole_writer: bool = False,
    ) -> None:
        self._settings: dict[str, Any] = {
            "threads": threads,
            "cache_bytes": cache_bytes,
            "bytes_in_flight": bytes_in_flight,
            "requests_in_flight": requests_in_flight,
            "timeout": timeout,
            "part_bytes": part_bytes,
        }
        for name, value in self._settings.items():
            if value is not None or name != "threads":
                self._settings[name] = _to_count(name, value)
        if isinstance(trusted, str | bytes | os.PathLike):
            raise TypeError("trusted is a list of places, not one place")
        self._trusted = [_to_place(place) for place in trusted]
        self._settings |= {
            "trusted": [redact_url(place) for place in self._trusted],
            "forbidden_is_absent": bool(forbidden_is_absent),
            "requester_pays": bool(requester_pays),
            "sole_writer": bool(sole_writer),
        }
        self._headers = _share_headers(headers) if headers else None
        remote = _core.RemoteOptions.create(
            requests_in_flight,
            timeout,
            self._headers.pairs if self._headers else [],
            bool(forbidden_is_absent),
            bool(requester_pays),
            part_bytes,
            bool(sole_writer),
        )
        self._unowned = _core.Context.create(
            threads or 0,
            cache_bytes,
            bytes_in_flight,
            list(map(os.fsencode, self._trusted)),
            remote,
        )
        self._token: str = uuid.uuid4().hex

    @property
    def _core(self) -> CoreContext:
        """Whatever is opened with it keeps this object, for its pickles."""
        return self._unowned.owned_by(self)

    def __reduce__(self) -> tuple[Any, ...]:
        _PICKLED[self._token] = self
        digest = self._headers.digest if self._headers else None
        return load_context, (self._settings, digest, self._token)

    def _without_cache(self) -> Context:
        headers = dict(self._headers.pairs) if self._headers else None
        settings: dict[str, Any] = {**self._settings, "cache_bytes": 0, "trusted": self._trusted}
        return Context(**settings, headers=headers)

    def __repr__(self) -> str:
        listed = [f"{name}={value!r}" for name, value in self._settings.items()]
        if self._headers:
            listed.append(f"headers={ {name: '...' for name, _ in self._headers.pairs} }")
        return f"ixform.Context({', '.join(listed)})"


def redact_url(location: str) -> str:
    """Without a user name, a password and a query."""
    return os.fsdecode(_core.redact_url(os.fsencode(location)))


def _to_count(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    count = operator.index(value)
    least = 0 if name == "cache_bytes" else 1
    most = (1 << 62) if "bytes" in name else (1 << 31) - 1
    if count < least:
        raise ValueError(f"{name} is {count}, but must be at least {least}")
    if count > most:
        raise ValueError(f"{name} is {count}, but must be at most {most}")
    return count


def _to_place(place: str | bytes | os.PathLike[str]) -> str:
    """A folder is made absolute, so that it means the same after a change of directory."""
    text = os.fsdecode(place)
    if not text:
        raise ValueError("a trusted place is empty")
    return text if "://" in text else os.path.abspath(text)


class _Headers:
    """Headers often hold credentials, so a pickle names them by a digest."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self.pairs = pairs
        self.digest = hashlib.sha256(repr(pairs).encode()).hexdigest()


_LIVE_HEADERS: weakref.WeakValueDictionary[str, _Headers] = weakref.WeakValueDictionary()


def _share_headers(headers: Mapping[str, str]) -> _Headers:
    require(headers, Mapping)
    if not all(isinstance(text, str) for pair in headers.items() for text in pair):
        raise TypeError("the names and values of headers must be str")
    made = _Headers(sorted(headers.items()))
    return _LIVE_HEADERS.setdefault(made.digest, made)


_PICKLED: weakref.WeakValueDictionary[str, Context] = weakref.WeakValueDictionary()


def load_context(
    settings: dict[str, Any], headers_digest: str | None = None, token: str | None = None
) -> Context:
    """Stored pickles name this function."""
    if token is not None and (live := _PICKLED.get(token)) is not None:
        return live
    made = Context(**settings, headers=_find_headers(headers_digest) if headers_digest else None)
    if token is None:
        return made
    made._token = token
    return _PICKLED.setdefault(token, made)


def _find_headers(digest: str) -> dict[str, str]:
    headers = _LIVE_HEADERS.get(digest)
    if headers is None:
        raise ValueError(
            "this was pickled with headers, which a pickle leaves out; first make a Context with "
            "the same headers in this process, and keep it"
        )
    return dict(headers.pairs)


DEFAULT_CONTEXT = Context()
DEFAULT_CONTEXT._token = "default"
_PICKLED["default"] = DEFAULT_CONTEXT
