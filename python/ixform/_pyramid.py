"""Stores an image at several resolutions, as OME-Zarr."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import _core
from ._computed import DownsampleMethod
from ._context import Context
from ._copy import SizesByLabel, to_copy_options
from ._group import Group
from ._keys import ChunkSizes
from ._open import Location
from ._stores import locate
from ._view import View
from ._writing import Codecs


def write_pyramid(
    view: View,
    path: Location,
    levels: int | None = None,
    method: DownsampleMethod = "mean",
    scale: Sequence[float] | Mapping[str, float] | None = None,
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
    progress: Callable[[int, int], object] | None = None,
    context: Context | None = None,
) -> Group:
    """Stores a view as OME-Zarr 0.5, or 0.4 with zarr_format=2, in the arrays "0", "1" and so on.

    The view is read once. Each further level halves the spatial axes of the one before, by default
    until none is longer than 256. The arrays have their axes in the order time, channel, space.

    method: that of `View.downsample`. "mode" suits an image of labels.
    scale: an element's size along each dimension, or by label. By default it is the source's.

    The other options are those of `copy`, for every level. `attributes` are the group's.
    """
    if not isinstance(view, View):
        raise TypeError(f"a pyramid is made from a View, not from a {type(view).__name__}")
    if not isinstance(method, str):
        raise TypeError(f'the method is a word such as "mean", not {method!r}')
    if levels is not None and operator.index(levels).bit_length() > 31:
        raise ValueError(f"a pyramid cannot have {levels} levels")
    if not isinstance(scale, Iterable | None):
        raise TypeError(f"the scale is one size for each dimension, or sizes by label: {scale!r}")
    location, context = locate(path, context, writable=True)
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
        progress=progress,
    )
    by_label = scale if isinstance(scale, Mapping) else {}
    group = _core.write_pyramid(
        view._core,
        location,
        None if levels is None else operator.index(levels),
        method,
        [] if scale is None or isinstance(scale, Mapping) else [float(size) for size in scale],
        {str(label): float(size) for label, size in by_label.items()},
        options,
        context._core,
    )
    return Group(group)
