"""Turns what stands between the brackets into the terms that the core takes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, Generic, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

# The values of Selection::Mode.
NUMPY, OUTER, VECTORIZED = range(3)

Sizes = SupportsIndex | Iterable[SupportsIndex]
ChunkSizes = SupportsIndex | Iterable[Sizes]
T = TypeVar("T")
_PLAIN_TYPES = {int, slice, type(None), type(...)}


class Ranges:
    """Ranges that index like the array of all their indices, without being expanded."""

    def __init__(self, starts: ArrayLike, stops: ArrayLike) -> None:
        self._bounds = to_integers(starts).copy(), to_integers(stops).copy()
        if any(bounds.ndim != 1 for bounds in self._bounds):
            raise ValueError("the starts and stops of ranges must be flat lists")
        self._core = _core.IndexArray.from_ranges(*self._bounds)

    def __len__(self) -> int:
        return len(self._core)

    def __reduce__(self) -> tuple[Any, ...]:
        return ranges, self._bounds

    def __repr__(self) -> str:
        return f"<ixform.Ranges {self._core!r}>"


def ranges(starts: ArrayLike, stops: ArrayLike) -> Ranges:
    """The indices in [starts[i], stops[i]), one range after the other, for use as an index."""
    return Ranges(starts, stops)


class Indexer(Generic[T]):
    """What `oindex` and `vindex` return."""

    def __init__(self, select: Callable[[int, Any], T], mode: int) -> None:
        self._select = select
        self._mode = mode

    def __getitem__(self, key: Any) -> T:
        return self._select(self._mode, key)


def to_integers(values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.size == 0 and not isinstance(values, np.ndarray):
        return array.astype(np.intp)
    if array.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers or booleans, not {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _to_term(term: Any) -> Any:
    if isinstance(term, Ranges):
        return term._core
    # Arrays of any library have __index__ too, and so have booleans.
    is_array = isinstance(term, np.ndarray | bool | np.bool_) or getattr(term, "ndim", 0) > 0
    if not is_array and hasattr(term, "__index__"):
        return operator.index(term)
    array = np.asarray(term)
    if array.dtype == bool:
        return np.asarray(array, order="C")
    return to_integers(array if array.size else term)


def to_terms(key: Any) -> list[Any]:
    terms = key if isinstance(key, tuple) else (key,)
    return [term if type(term) in _PLAIN_TYPES else _to_term(term) for term in terms]


def to_integer(number: SupportsIndex, bits: int = 64) -> int:
    if not -(2 ** (bits - 1)) <= (value := operator.index(number)) < 2 ** (bits - 1):
        raise ValueError(f"{value} does not fit in {bits} bits")
    return value


def to_sizes(sizes: Sizes) -> list[int]:
    return [to_integer(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]


def to_labels(labels: str | Iterable[str]) -> list[str]:
    listed = (
        list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )
    for label in listed:
        require(label, str)
    return listed


def require(value: object, wanted: type) -> None:
    if not isinstance(value, wanted):
        article = "an" if wanted.__name__[0] in "AEIOU" else "a"
        raise TypeError(f"{article} {wanted.__name__} is needed, not {type(value).__name__}")


def to_chunk_sizes(chunks: ChunkSizes) -> list[int | list[int]]:
    return [
        to_sizes(along) if isinstance(along, Iterable) else to_integer(along)
        for along in (chunks if isinstance(chunks, Iterable) else [chunks])
    ]
