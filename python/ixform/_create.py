"""Makes Zarr arrays, and helps to choose their chunks."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._context import DEFAULT_CONTEXT, Context
from ._elements import to_fill_json, to_json_text, to_type_name
from ._keys import ChunkSizes, Sizes, to_chunk_sizes, to_sizes
from ._open import Location
from ._view import View, stored_view

Codecs = Sequence[str | Mapping[str, Any]]


def _options(**given: Any) -> dict[str, Any]:
    grids = {
        name: [] if given[name] is None else to_chunk_sizes(given[name])
        for name in ("chunks", "shards")
    }
    texts = {name: to_json_text(given[name]) for name in ("fill_value", "codecs", "attributes")}
    return {**given, **grids, **texts, "labels": [label or "" for label in given["labels"] or ()]}


def create(
    path: Location,
    shape: Sizes,
    dtype: DTypeLike,
    chunks: ChunkSizes | None = None,
    shards: ChunkSizes | None = None,
    fill_value: Any = 0,
    zarr_format: int = 3,
    *,
    codecs: Codecs | None = None,
    attributes: Mapping[str, Any] | None = None,
    labels: Sequence[str | None] | None = None,
    overwrite: bool = False,
    sync: bool = True,
    context: Context | None = None,
) -> View:
    """Makes an empty Zarr array, and returns a writable view of it.

    dtype: a NumPy type, or `str` or `bytes` for elements of variable length.
    chunks: for each dimension, one size or the size of each chunk in turn. By default, about 1 MiB.
    shards: the same. The chunks must divide them.
    codecs: such as ["shuffle", {"name": "zstd", "configuration": {"level": 3}}]. By default zstd.
    labels: Zarr's dimension names.
    overwrite: whether an array that is there may be erased.
    """
    context = context or DEFAULT_CONTEXT
    type_name = to_type_name(dtype)
    options = _options(
        chunks=chunks,
        shards=shards,
        fill_value=to_fill_json(fill_value, type_name),
        zarr_format=zarr_format,
        codecs=codecs,
        attributes=None if attributes is None else dict(attributes),
        labels=labels,
        overwrite=bool(overwrite),
        sync=bool(sync),
    )
    core = _core.create(os.fsencode(path), to_sizes(shape), type_name, options, context._core)
    return stored_view(core, True, bool(sync), context)


def copy(
    view: View,
    path: Location,
    *,
    chunks: ChunkSizes | None = None,
    shards: ChunkSizes | None = None,
    zarr_format: int = 3,
    codecs: Codecs | None = None,
    overwrite: bool = False,
    sync: bool = True,
    memory: int = 512 << 20,
    progress: Callable[[int, int], object] | None = None,
    context: Context | None = None,
) -> View:
    """Stores a view as a new Zarr array, within `memory` bytes, and returns a writable view of it.

    The options are those of `create`, and what is not given is taken from the source. `progress` is
    called with the bytes done and the total. An interrupted copy does not open as an array.
    """
    context = context or DEFAULT_CONTEXT
    options = _options(
        chunks=chunks,
        shards=shards,
        fill_value=None,
        zarr_format=zarr_format,
        codecs=codecs,
        attributes=None,
        labels=None,
        overwrite=bool(overwrite),
        sync=bool(sync),
    )
    report = progress or (lambda done, total: None)
    core = _core.copy(view._core, os.fsencode(path), options, memory, report, context._core)
    return stored_view(core, True, bool(sync), context)


def advise(
    views: Sequence[View],
    weights: Sequence[float] | None = None,
    *,
    memory: int = 512 << 20,
    candidates: Iterable[Sizes] = (),
) -> list[dict[str, Any]]:
    """Ranks chunk shapes for reading these views of one stored array, the best first.

    Each entry has "chunks", "shards" and the predicted "seconds". It times a few of the array's
    chunks. With no `candidates`, it searches for shapes that fit in `memory` bytes.
    """
    ranking = _core.advise(
        [view._core for view in views],
        [1.0] * len(views) if weights is None else weights,
        memory,
        [to_sizes(shape) for shape in candidates],
    )
    return [
        {"chunks": chunks, "shards": shards or None, "seconds": seconds}
        for chunks, shards, seconds in ranking
    ]
