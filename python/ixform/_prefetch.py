"""Reads ahead of a loop."""

from __future__ import annotations

import datetime
import numbers
import operator
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._elements import to_numpy
from ._view import View

# Makes an item's result from the results of its views, in their order.
_Builder = Callable[[Iterator[Any]], Any]

_PASSED_ON = (numbers.Number, str, bytes, slice, range, datetime.date, os.PathLike, type(None))


@dataclass
class _Parts:
    views: list[_core.View] = field(default_factory=list)
    other_bytes: int = 0


@runtime_checkable
class _Composite(Protocol):
    """What is put together from several arrays, as the rows of a sparse matrix are."""

    def _locate(self) -> Sequence[View]: ...
    def _assemble(self, arrays: Sequence[NDArray[Any]]) -> Any: ...


def prefetch(items: Iterable[Any], memory: int = 256 << 20) -> Generator[Any, None, None]:
    """Yields the values of each item in order, while later ones are read in the background.

    An item is a view, rows of a sparse matrix, or a tuple, list or dict of items, and its result
    has the same form. Arrays, numbers and text in it are passed on.

    The items that fit in `memory` are read as one batch, so a chunk that several need is fetched
    and decoded once. An error, of `items` too, is raised in its item's turn.
    """
    if operator.index(memory) < 0:
        raise ValueError(f"memory must not be negative, but is {memory}")
    return _read_ahead(iter(items), min(memory, 1 << 62))


def _read_ahead(items: Iterator[Any], memory: int) -> Generator[Any, None, None]:
    ahead = _core.Prefetcher(memory)
    builders: deque[_Builder] = deque()
    end: Exception | None = None
    try:
        while True:
            while end is None and ahead.wants_more():
                parts = _Parts()
                try:
                    builders.append(_flatten(next(items), parts))
                except Exception as error:
                    end = error
                else:
                    ahead.add(parts.views, parts.other_bytes)
            if ahead.empty():
                break
            yield builders.popleft()(iter(ahead.next()))
    finally:
        ahead.close()
    if end is not None and not isinstance(end, StopIteration):
        raise end


def _flatten(item: Any, parts: _Parts) -> _Builder:
    """Adds what the item holds to `parts`."""
    if isinstance(item, View):
        parts.views.append(item._core)
        shape, dtype = item.shape, item.dtype
        return lambda results: to_numpy(next(results), shape, dtype)
    if isinstance(item, Mapping):
        named = {key: _flatten(value, parts) for key, value in item.items()}
        return lambda results: {key: build(results) for key, build in named.items()}
    if isinstance(item, tuple | list):
        listed = [_flatten(part, parts) for part in item]
        make = getattr(item, "_make", tuple if isinstance(item, tuple) else list)
        return lambda results: make([build(results) for build in listed])
    if isinstance(item, _Composite):
        arrays = _flatten(list(item._locate()), parts)
        return lambda results: item._assemble(arrays(results))
    if isinstance(item, _PASSED_ON) or hasattr(item, "__array__"):
        # The iterable runs ahead of the loop, and may fill one buffer again and again.
        kept = item.copy() if isinstance(item, np.ndarray) else item
        parts.other_bytes += int(getattr(item, "nbytes", 0))
        return lambda _: kept
    raise TypeError(
        "an item must be a view, sparse rows, an array, a number, text, a tuple or a dict, not "
        + type(item).__name__
    )
