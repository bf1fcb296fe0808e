"""Views, and the functions that make them from arrays and from other views."""

from __future__ import annotations

import json
import math
import operator
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._context import Context
from ._dims import Dims
from ._elements import encode_strings, to_dtype, to_numpy, to_type_name
from ._keys import NUMPY, OUTER, VECTORIZED, ChunkSizes, Indexer, Sizes, to_sizes, to_terms
from ._plan import Plan, plan
from ._transform import IndexTransform

GridSizes = tuple[int | tuple[int, ...], ...]


@dataclass(frozen=True)
class Source:
    """What views look at, with the arguments of `load_source` that make it again."""

    whole: _core.View
    dtype: np.dtype[Any]
    recipe: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return load_source, self.recipe


class WritableIndexer(Indexer["View"]):
    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self[key].write(values)


class View:
    """A lazy selection from an array. Only reading and writing do I/O.

    `[]` gives the shape and values that NumPy would, as another view. A view pickles as its source
    and its transform.
    """

    __slots__ = ("__weakref__", "_core", "_source")

    def __init__(self, source: Source, core: _core.View | None = None) -> None:
        self._source = source
        self._core = core or source.whole

    @property
    def shape(self) -> tuple[int, ...]:
        return self._core.shape()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Always in the machine's byte order."""
        return self._source.dtype

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the dimensions, with "" for none."""
        return self.transform.labels

    @property
    def transform(self) -> IndexTransform:
        """From the view's indices to the stored array's."""
        return IndexTransform(self._core.transform())

    @property
    def chunks(self) -> GridSizes | None:
        """The stored array's chunk shape, with a tuple of sizes for a rectilinear dimension."""
        return self._core.chunks()

    @property
    def shards(self) -> GridSizes | None:
        """The stored array's shard shape."""
        return self._core.shards()

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy of the stored array's attributes."""
        return dict(self._metadata()["attributes"])

    def __getitem__(self, key: Any) -> View:
        return self._select(NUMPY, key)

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self[key].write(values)

    @property
    def oindex(self) -> WritableIndexer:
        """Indexing in which each array selects along its own dimension."""
        return WritableIndexer(self._select, OUTER)

    @property
    def vindex(self) -> WritableIndexer:
        """Indexing in which the arrays broadcast together, and their dimensions come first."""
        return WritableIndexer(self._select, VECTORIZED)

    def transpose(self, *order: int | str | Iterable[int | str] | None) -> View:
        """Reverses the dimensions, or puts them in the order given by position or label."""
        names: Iterable[Any] = order
        if not order or (len(order) == 1 and order[0] is None):
            names = reversed(range(self.ndim))
        elif len(order) == 1 and isinstance(order[0], Iterable) and not isinstance(order[0], str):
            names = order[0]
        with _axis_errors():
            return View(self._source, self._core.transpose([_to_axis(name) for name in names]))

    @property
    def T(self) -> View:
        return self.transpose()

    def apply(self, operations: Dims | IndexTransform) -> View:
        """Applies literal operations, or a transform whose outputs are indices of this view."""
        if isinstance(operations, Dims):
            return View(self._source, self._core.apply(operations._core))
        return View(self._source, self._core.apply_transform(operations._core))

    def read(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Reads into a new array, or into `out`, which has the view's shape and type."""
        dtype = self.dtype
        if out is None:
            if dtype.hasobject:
                return read_batch([self])[0]
            out = np.empty(self.shape, dtype)
        elif not isinstance(out, np.ndarray) or not np.can_cast(dtype, out.dtype, "equiv"):
            raise TypeError(f"out must be a NumPy array of {dtype}")
        elif out.dtype != dtype or dtype.hasobject:
            if out.shape != self.shape:
                raise ValueError(f"the view has shape {self.shape}, but out has {out.shape}")
            np.copyto(out, self.read())
            return out
        self._core.read_into(out)
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a view must be read, which makes a copy")
        return np.asarray(self.read(), dtype)

    def write(self, values: ArrayLike) -> None:
        """Converts and broadcasts the values as NumPy's assignment does, and stores them.

        Each chunk or shard is replaced atomically. A write of several is not atomic.
        """
        given = getattr(values, "dtype", None)
        if self.dtype.kind == "V" and given is not None and given.names and not self.dtype.names:
            values = np.asarray(values).view(f"V{given.itemsize}")
            if values.dtype != self.dtype:
                raise TypeError(f"records of {given.itemsize} bytes are not {self.dtype}")
        array = np.asarray(values, self.dtype)
        if self.dtype.hasobject:
            self._core.write_strings(array.shape, encode_strings(array, self._core.dtype()))
        else:
            self._core.write(array)

    def resize(self, shape: Sizes) -> View:
        """Changes the shape of the stored array, and of this view of all of it, which it returns.

        Elements that fall outside are erased.
        """
        self._core = self._core.resize(to_sizes(shape))
        self._source = Source(self._core, self.dtype, self._source.recipe)
        return self

    def explain(self) -> dict[str, Any]:
        """What a read would cost. It reads no chunk."""
        keys = "chunks_touched", "shards_touched", "bytes_selected", "bytes_decoded"
        return {"shape": list(self.shape), **dict(zip(keys, self._core.explain(), strict=True))}

    def plan(self, chunks: ChunkSizes | None = None) -> Plan:
        """The pieces of the selection on the stored array's chunks, or on these."""
        grid = self.chunks if chunks is None else chunks
        if grid is None:
            raise ValueError("the array has no chunks; give some")
        return plan(self.transform, grid, self._source.whole.shape())

    def split(self, blocks: int, *, for_writing: bool = False) -> tuple[tuple[int, ...], ...]:
        """The sizes, along each dimension, of about `blocks` blocks that share no chunk.

        With `for_writing` they share no shard either.
        """
        return tuple(tuple(sizes) for sizes in self._core.split(blocks, for_writing))

    def to_dask(self, blocks: int | None = None, *, for_writing: bool = False) -> Any:
        """A Dask array of the blocks that `split` gives.

        By default there is one for each core, or more where Dask's chunk size asks for more.
        """
        import dask.array
        from dask.utils import parse_bytes

        if blocks is None:
            wanted = parse_bytes(dask.config.get("array.chunk-size"))
            blocks = max(os.cpu_count() or 1, -(-self.size * self.dtype.itemsize // wanted))
        return dask.array.from_array(
            self[...],
            chunks=self.split(blocks, for_writing=for_writing),
            name=False,
            asarray=True,
            fancy=False,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of a view of {self.size} elements is ambiguous")
        return bool(self.read())

    def __int__(self) -> int:
        return int(self.read())

    def __float__(self) -> float:
        return float(self.read())

    # Comparing with a number reads, since identity would silently give False.
    def __eq__(self, other: object) -> Any:
        return self.read() == other if isinstance(other, Number) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.read() != other if isinstance(other, Number) else NotImplemented

    __hash__ = object.__hash__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a view of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[View]:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return load_view, (self._source, self.transform)

    def __repr__(self) -> str:
        parts = {
            "shape": self.shape,
            "dtype": self.dtype,
            "labels": self.labels if any(self.labels) else None,
            "chunks": self.chunks,
            "shards": self.shards,
        }
        shown = " ".join(f"{name}={value}" for name, value in parts.items() if value is not None)
        place = os.fsdecode(self._core.location()) or self._metadata()["format"]
        return f"<ixform.View of {place!r} {shown}>"

    def _select(self, mode: int, key: Any) -> View:
        return View(self._source, self._core.select(mode, to_terms(key)))

    def _metadata(self) -> Any:
        return json.loads(self._core.metadata())


def _to_axis(name: int | str) -> int | str:
    return name if isinstance(name, str) else operator.index(name)


@contextmanager
def _axis_errors() -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise np.exceptions.AxisError(str(error)) from None


def stored_view(core: _core.View, writable: bool, sync: bool, context: Context) -> View:
    recipe = "stored", core.location(), writable, sync, context
    return View(Source(core, to_dtype(core.dtype()), recipe))


def from_array(array: ArrayLike) -> View:
    """A view of a NumPy array, through which the array can be written.

    Strings of variable length, and numbers in a foreign byte order, are copied and read-only.
    """
    values = np.asarray(array)
    if not values.dtype.isnative and not values.dtype.names:
        values = values.astype(values.dtype.newbyteorder("="))
        values.flags.writeable = False
    if values.dtype.kind not in "TO":
        core = _core.from_array(values, to_type_name(values.dtype), values.flags.writeable)
        return View(Source(core, values.dtype, ("array", values)))
    name = "bytes" if values.size and isinstance(values.flat[0], bytes) else "string"
    core = _core.from_strings(name, values.shape, encode_strings(values, name))
    return View(Source(core, to_dtype(name), ("array", values.copy())))


def _join(how: str, views: Iterable[View | NDArray[Any]], axis: Any) -> View:
    # Each is a new view, so that resizing the caller's does not change the recipe.
    members = [view[...] if isinstance(view, View) else from_array(view) for view in views]
    for i, member in enumerate(members):
        if member.dtype != members[0].dtype:
            raise ValueError(f"view {i}: its type is {member.dtype}, not {members[0].dtype}")
    with _axis_errors():
        core = getattr(_core, how)([member._core for member in members], _to_axis(axis))
    return View(Source(core, members[0].dtype, (how, members, axis)))


def concat(views: Iterable[View | NDArray[Any]], axis: int | str = 0) -> View:
    """Joins views of one type along a dimension. A selection reaches only those that it touches."""
    return _join("concat", views, axis)


def stack(views: Iterable[View | NDArray[Any]], axis: int = 0) -> View:
    """Joins views of one type and shape along a new dimension."""
    return _join("stack", views, axis)


def read_batch(views: Iterable[View]) -> list[NDArray[Any]]:
    """Reads several views, decoding only once a chunk that views of one opened array share."""
    listed = list(views)
    results = _core.read_batch([view._core for view in listed])
    return [
        to_numpy(result, view.shape, view.dtype)
        for result, view in zip(results, listed, strict=True)
    ]


def load_source(kind: str, *arguments: Any) -> Source:
    """Stored pickles name this function."""
    if kind == "array":
        return from_array(*arguments)._source
    if kind in ("concat", "stack"):
        return _join(kind, *arguments)._source
    location, writable, sync, context = arguments
    core = _core.open(location, context._core, writable, sync)
    if isinstance(core, _core.Group):
        raise ValueError(f"{os.fsdecode(location)} is no longer an array")
    return stored_view(core, writable, sync, context)._source


def load_view(source: Source, transform: IndexTransform) -> View:
    """Stored pickles name this function."""
    return View(source).apply(transform)
