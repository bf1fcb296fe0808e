"""Copies arrays and groups, and helps to choose their chunks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from . import _core
from ._context import Context
from ._group import Group
from ._keys import ChunkSizes, Sizes, to_integer, to_labels, to_sizes
from ._open import Location
from ._progress import Progress, Report, reporting
from ._sparse import CsrView
from ._stores import locate
from ._view import View
from ._writing import Codecs, to_create_options

SizesByLabel = Mapping[str, int]
Copied = TypeVar("Copied", View, Group, CsrView)


def _by_label(sizes: ChunkSizes | SizesByLabel | None) -> dict[str, int]:
    if not isinstance(sizes, Mapping):
        return {}
    return dict(zip(to_labels(sizes), to_sizes(sizes.values()), strict=True))


def to_copy_options(
    view: object,
    *,
    chunks: ChunkSizes | SizesByLabel | None = None,
    shards: ChunkSizes | SizesByLabel | None = None,
    zarr_format: int = 3,
    codecs: Codecs | None = None,
    fill_value: Any = None,
    attributes: Mapping[str, Any] | None = None,
    labels: Sequence[str | None] | None = None,
    overwrite: bool = False,
    sync: bool = True,
    memory: int = 512 << 20,
    progress: Report | None = None,
) -> dict[str, Any]:
    options = to_create_options(
        view._core.dtype() if isinstance(view, View) else "uint8",
        chunks=None if isinstance(chunks, Mapping) else chunks,
        shards=None if isinstance(shards, Mapping) else shards,
        fill_value=fill_value,
        zarr_format=zarr_format,
        codecs=codecs,
        attributes=attributes,
        labels=labels,
        overwrite=overwrite,
        sync=sync,
    )
    return options | {
        "memory": to_integer(memory),
        "progress": progress,
        "chunks_by_label": _by_label(chunks),
        "shards_by_label": _by_label(shards),
    }


def copy(
    view: Copied,
    path: Location,
    *,
    chunks: ChunkSizes | SizesByLabel | None = None,
    shards: ChunkSizes | SizesByLabel | None = None,
    zarr_format: int = 3,
    codecs: Codecs | None = None,
    fill_value: Any = None,
    attributes: Mapping[str, Any] | None = None,
    labels: Sequence[str | None] | None = None,
    overwrite: bool = False,
    sync: bool = True,
    memory: int = 512 << 20,
    progress: Progress = None,
    context: Context | None = None,
) -> Copied:
    """Stores a view, a group or cells as Zarr, within `memory` bytes, and returns it writable.

    The options are those of `create`, and what is not given is taken from the source. Chunks and
    shards may also be sizes by label, as in {"time": 40}, where -1 is the whole dimension.
    `progress` is True for a bar, or is called with the bytes done and the total. An interrupted
    copy does not open, and an array that is overwritten stays whole until the new one is.
    """
    if not isinstance(view, View | Group | CsrView):
        raise TypeError(f"a View, a Group or a CsrView can be copied, not {type(view).__name__}")
    if not isinstance(view, View) and fill_value is not None:
        raise ValueError("a fill value is for one array, not for a group")
    location, context = locate(path, context, writable=True)
    with reporting(progress) as report:
        options = to_copy_options(
            view,
            chunks=chunks,
            shards=shards,
            zarr_format=zarr_format,
            codecs=codecs,
            fill_value=fill_value,
            attributes=attributes,
            labels=labels,
            overwrite=overwrite,
            sync=sync,
            memory=memory,
            progress=report,
        )
        if isinstance(view, Group):
            return Group(_core.copy_group(view._core, location, options, context._core))
        if isinstance(view, CsrView):
            return CsrView(_core.copy_sparse(view._core, location, options, context._core))
        return View(_core.copy(view._core, location, options, context._core))


def advise(
    views: View | Sequence[View],
    weights: Sequence[float] | None = None,
    *,
    memory: int = 512 << 20,
    candidates: Iterable[Sizes] = (),
) -> list[dict[str, Any]]:
    """Ranks chunk shapes for reading these views of one stored array, the best first.

    Each entry has "chunks", "shards" and the predicted "seconds". It times a few of the array's
    chunks. With no `candidates`, it searches for shapes that fit in `memory` bytes.
    """
    views = [views] if isinstance(views, View) else list(views)
    for view in views:
        if not isinstance(view, View):
            raise TypeError(f"advice is for views, not for a {type(view).__name__}")
    ranking = _core.advise(
        [view._core for view in views],
        [1.0] * len(views) if weights is None else [float(weight) for weight in weights],
        to_integer(memory),
        [to_sizes(shape) for shape in candidates],
    )
    return [
        {"chunks": chunks, "shards": shards or None, "seconds": seconds}
        for chunks, shards, seconds in ranking
    ]
