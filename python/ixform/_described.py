"""What a view can say about itself without reading."""

from __future__ import annotations

import base64
import json
import math
import os
from typing import Any

import numpy as np

from . import _core
from ._html import view_html
from ._keys import ChunkSizes, to_chunk_sizes, to_sizes
from ._plan import Plan, plan
from ._transform import IndexTransform

GridSizes = tuple[int | tuple[int, ...], ...]
_Runs = list[tuple[int, int]]

# repr shows a rectilinear dimension in full up to this many chunks.
_MOST_SHOWN = 16


class Described:
    __slots__ = ("__weakref__", "_core", "_dtype")

    _core: _core.View
    _dtype: np.dtype[Any]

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
    def nbytes(self) -> int:
        """The size of the array that a read gives."""
        return self.size * self.dtype.itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        """Always in the machine's byte order."""
        return self._dtype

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
        """The stored array's chunk size along each dimension of the view.

        A rectilinear dimension has a tuple of sizes. Joined and computed views have none.
        """
        return _expand(self._core.chunks())

    @property
    def shards(self) -> GridSizes | None:
        """The same for shards."""
        return _expand(self._core.shards())

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy of the stored array's attributes."""
        return dict(self._metadata()["attributes"])

    @property
    def fill_value(self) -> Any:
        """The element that an absent chunk reads as, or None."""
        return _to_element(self._metadata()["fill_value"], self.dtype)

    @property
    def codecs(self) -> list[dict[str, Any]]:
        """The name and configuration of each codec of a chunk, inside any shard."""
        return list(self._metadata()["codecs"])

    @property
    def format(self) -> str:
        """Such as "zarr3", "hdf5", "memory", "concat" or "rescale"."""
        return str(self._metadata()["format"])

    @property
    def location(self) -> str | None:
        """The path or URL of the stored array."""
        return os.fsdecode(self._core.location()) or None

    @property
    def notes(self) -> list[str]:
        """What was forgiven in the metadata."""
        return list(self._metadata()["notes"])

    def explain(
        self, chunks: ChunkSizes | None = None, shards: ChunkSizes | None = None
    ) -> dict[str, Any]:
        """What a read would cost, as the array is stored or with these chunks and shards.

        It reads no chunk.
        """
        given_chunks, given_shards = (
            [] if g is None else to_chunk_sizes(g) for g in (chunks, shards)
        )
        cost = self._core.explain(given_chunks, given_shards)
        keys = "chunks_touched", "shards_touched", "bytes_selected", "bytes_decoded"
        return {"shape": list(self.shape), **dict(zip(keys, cost, strict=True))}

    def plan(self, chunks: ChunkSizes | None = None) -> Plan:
        """The pieces of the selection on the stored array's chunks, or on these."""
        if chunks is None:
            return Plan(self._core.plan())
        return plan(self.transform, chunks, self._core.whole().shape())

    def split(self, blocks: int, *, for_writing: bool = False) -> tuple[tuple[int, ...], ...]:
        """The sizes, along each dimension, of about `blocks` blocks that share no chunk.

        With `for_writing` they share no shard either.
        """
        return tuple(
            tuple(sizes) for sizes in self._core.split(to_sizes([blocks])[0], bool(for_writing))
        )

    def __repr__(self) -> str:
        shown = " ".join(f"{name}={value}" for name, value in self._facts().items())
        return f"<ixform.View of {self.location or self.format!r} {shown}>"

    def _repr_html_(self) -> str:
        facts = {**self._facts(), "bytes": f"{self.nbytes:,}", "format": self.format}
        if codecs := self.codecs:
            facts["codecs"] = ", ".join(codec["name"] for codec in codecs)
        if notes := self.notes:
            facts["notes"] = "; ".join(notes)
        return view_html(f"ixform.View {self.location or ''}", facts, self.attributes)

    def _facts(self) -> dict[str, object]:
        facts = {
            "shape": self.shape,
            "dtype": self.dtype,
            "labels": self.labels if any(self.labels) else None,
            "chunks": _abbreviate(self._core.chunks()),
            "shards": _abbreviate(self._core.shards()),
        }
        return {name: value for name, value in facts.items() if value is not None}

    def _metadata(self) -> Any:
        return json.loads(self._core.metadata())


def _sizes(axis: int | _Runs) -> int | tuple[int, ...]:
    if isinstance(axis, int):
        return axis
    return tuple(size for size, count in axis for _ in range(count))


def _expand(grid: Any) -> GridSizes | None:
    return None if grid is None else tuple(map(_sizes, grid))


def _abbreviate(grid: Any) -> str | None:
    def show(axis: int | _Runs) -> str:
        if isinstance(axis, int) or (count := sum(n for _, n in axis)) <= _MOST_SHOWN:
            return str(_sizes(axis))
        return f"({axis[0][0]}, ..., {axis[-1][0]}: {count} sizes)"

    if grid is None:
        return None
    return f"({', '.join(map(show, grid))}{',' if len(grid) == 1 else ''})"


def _to_element(fill: Any, dtype: np.dtype[Any]) -> Any:
    """Reads a fill value as Zarr spells it."""
    if fill is None or dtype.kind in "TU":
        return fill
    if dtype.kind == "c":
        real, imaginary = (_to_element(part, np.finfo(dtype).dtype) for part in fill)
        return dtype.type(complex(real, imaginary))
    if dtype.kind in "SO" or issubclass(dtype.type, np.void):
        raw = base64.b64decode(fill) if isinstance(fill, str) else bytes(fill)
        if dtype.hasobject:
            return raw
        return np.frombuffer(raw.ljust(dtype.itemsize, b"\0"), dtype)[0]
    if isinstance(fill, str) and fill.startswith("0x"):
        return np.array(int(fill, 16), f"u{dtype.itemsize}").view(dtype)[()]
    if isinstance(fill, str) and dtype.kind not in "mM":
        fill = float(fill)
    return np.array(fill).astype(dtype)[()]
