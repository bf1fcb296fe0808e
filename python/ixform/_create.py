"""Makes Zarr arrays and groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._context import Context
from ._elements import to_json_text, to_type_name
from ._group import Group
from ._keys import ChunkSizes, Sizes, to_integer, to_sizes
from ._open import Location
from ._stores import locate
from ._view import View
from ._writing import Codecs, to_attributes, to_create_options


def create(
    path: Location,
    shape: Sizes,
    dtype: DTypeLike,
    chunks: ChunkSizes | None = None,
    shards: ChunkSizes | None = None,
    fill_value: Any = None,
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
    fill_value: what unwritten elements read as. By default the attribute _FillValue, or else zero;
        a v2 array with labels then has none, since xarray would take its zeros as missing.
    codecs: such as ["shuffle", {"name": "zstd", "configuration": {"level": 3}}]. By default zstd
        with a checksum.
    labels: Zarr's dimension names.
    overwrite: whether an array that is there may be erased.
    """
    location, context = locate(path, context, writable=True)
    type_name = to_type_name(dtype)
    options = to_create_options(
        type_name,
        chunks=chunks,
        shards=shards,
        fill_value=fill_value,
        zarr_format=zarr_format,
        codecs=codecs,
        attributes=attributes,
        labels=labels,
        overwrite=overwrite,
        sync=sync,
    )
    core = _core.create(location, to_sizes(shape), type_name, options, context._core)
    return View(core)


def create_group(
    path: Location,
    attributes: Mapping[str, Any] | None = None,
    zarr_format: int = 3,
    *,
    sync: bool = True,
    context: Context | None = None,
) -> Group:
    """Makes a Zarr group, and returns it open for writing."""
    location, context = locate(path, context, writable=True)
    text = to_json_text(to_attributes(attributes))
    version = to_integer(zarr_format, bits=32)
    core = _core.create_group(location, text, version, bool(sync), context._core)
    return Group(core)
