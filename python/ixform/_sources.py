"""What Python keeps for each source of the core, and how views are pickled.

A source with members describes itself in C++. Only the arrays at the bottom need Python to make
them again: from a NumPy array, or by opening a location with a context.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._elements import encode_strings, to_dtype, to_numpy, to_type_name
from ._transform import IndexTransform

# A function and its arguments, as `__reduce__` gives them.
Call = tuple[Callable[..., Any], tuple[Any, ...]]

# A source that pickles itself, or else its kind, its arguments and its members. Each member is the
# number of an earlier entry, and a transform.
_Entry = Any

# Those that pickle themselves, by the address of their source in the core.
_KNOWN: weakref.WeakValueDictionary[int, Source] = weakref.WeakValueDictionary()


class Source:
    """Keeps the sources below it alive, so that a pickle can find them."""

    __slots__ = ("__weakref__", "core", "dtype", "opener", "parents", "values")

    def __init__(
        self,
        core: _core.View,
        dtype: np.dtype[Any],
        parents: tuple[Source, ...] = (),
        opener: Call | None = None,
        values: ArrayLike | None = None,
    ) -> None:
        """opener: gives a view of a stored array. values: those of an array in memory."""
        self.core = core
        self.dtype = dtype
        self.parents = parents
        self.opener = opener
        self.values = values
        if opener is not None or values is not None:
            _KNOWN[core.address()] = self

    def __reduce__(self) -> Call:
        if self.opener is None:
            return array_source, (self.values,)
        return load_stored, (self.opener, _digest(self.core), self.core.dtype())


def _digest(core: _core.View) -> bytes:
    """An identity may hold a signed query, which a pickle must not."""
    return hashlib.sha256(core.identity()).digest()


def array_source(array: ArrayLike) -> Source:
    """Stored pickles name this function."""
    values = np.asarray(array)
    if not values.dtype.isnative and not values.dtype.names:
        values = values.astype(values.dtype.newbyteorder("="))
        values.flags.writeable = False
    if values.dtype.kind not in "TO":
        core = _core.from_array(values, to_type_name(values.dtype), values.flags.writeable)
        return Source(core, values.dtype, values=values)
    name = "bytes" if values.size and isinstance(values.flat[0], bytes) else "string"
    core = _core.from_strings(name, values.shape, encode_strings(values, name))
    return Source(core, to_dtype(name), values=values.copy())


def load_stored(opener: Call, digest: bytes, type_name: str) -> Source:
    """Stored pickles name this function."""
    function, arguments = opener
    opened = function(*arguments)
    location = os.fsdecode(opened._core.location())
    if isinstance(opened._core, _core.Group):
        raise ValueError(f"{location} is no longer an array")
    if _digest(opened._core) != digest:
        raise ValueError(
            f"{location} may not be the array that was pickled: that one was opened with another "
            "query, endpoint or credentials, which a pickle does not hold"
        )
    if opened._core.dtype() != type_name:
        raise ValueError(
            f"{location} was {to_dtype(type_name)} when pickled, and is {opened.dtype}"
        )
    source: Source = opened._source
    return source


def describe(core: _core.View) -> list[_Entry]:
    """The sources that a view touches, each after its members."""
    entries: list[_Entry] = []
    numbers: dict[int, int] = {}
    for whole, kind, arguments, members in _core.describe_sources(core, _KNOWN.__contains__):
        numbers[whole.address()] = len(entries)
        if (known := _KNOWN.get(whole.address())) is not None:
            entries.append(known)
        elif kind == "memory":
            (result,) = _core.read_batch([whole])
            entries.append(array_source(to_numpy(result, whole.shape(), to_dtype(whole.dtype()))))
        elif kind in ("", "stored"):
            raise pickle.PicklingError("the view holds an array that cannot be opened again")
        else:
            below = [
                (numbers[view.address()], IndexTransform(view.transform())) for view in members
            ]
            entries.append((kind, arguments, below))
    return entries


def remake(entries: Sequence[_Entry], dtype: np.dtype[Any]) -> Source:
    """The last of the sources that `describe` gave."""
    made: list[_core.View] = []
    for entry in entries:
        if isinstance(entry, Source):
            made.append(entry.core.whole())
            continue
        kind, arguments, below = entry
        members = [made[number].apply_transform(transform._core) for number, transform in below]
        made.append(_core.remake(kind, arguments, members))
    return Source(made[-1], dtype, tuple(entry for entry in entries if isinstance(entry, Source)))
