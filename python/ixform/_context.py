"""The resources that reads and writes may use."""

from __future__ import annotations

from typing import Any

from . import _core


class Context:
    """Threads, memory and network settings. Views that share a context share its cache.

    threads: how many one operation uses. By default, one for each core.
    cache_bytes: the budget for decoded chunks. The cache sees the writes made through it, and
        no others.
    bytes_in_flight: bounds the memory of the chunks that one operation works on at once.
    requests_in_flight: the same for requests to HTTP and S3.
    timeout: the seconds that connecting may take, and that a transfer may stand still.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        cache_bytes: int = 0,
        bytes_in_flight: int = 1 << 30,
        requests_in_flight: int = 64,
        timeout: int = 15,
    ) -> None:
        self._settings: dict[str, Any] = {
            "threads": threads,
            "cache_bytes": cache_bytes,
            "bytes_in_flight": bytes_in_flight,
            "requests_in_flight": requests_in_flight,
            "timeout": timeout,
        }
        for name, value in self._settings.items():
            least = 0 if name == "cache_bytes" else 1
            if value is not None and value < least:
                raise ValueError(f"{name} is {value}, but must be at least {least}")
        self._core = _core.Context.create(
            threads or 0, cache_bytes, bytes_in_flight, requests_in_flight, timeout
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return load_context, (self._settings,)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value}" for name, value in self._settings.items())
        return f"ixform.Context({listed})"


def load_context(settings: dict[str, Any]) -> Context:
    """Stored pickles name this function."""
    return Context(**settings)


DEFAULT_CONTEXT = Context()
