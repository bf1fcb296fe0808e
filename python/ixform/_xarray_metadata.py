"""The attributes and encodings that xarray's own engines give a variable, before CF decoding."""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._elements import to_dtype
from ._group import Group
from ._view import View

# What Zarr v2 and NCZarr keep in attributes for their own use.
_ZARR_BOOKKEEPING = ("_ARRAY_DIMENSIONS", "_nczarr", "_NCZARR", "_NCProperties", "_Netcdf4")


def netcdf_of(node: View | Group) -> Any:
    """What the node is in netCDF's terms, or None for Zarr."""
    return json.loads(_core.describe_netcdf(node._core))


def attributes_of(node: View | Group) -> dict[str, Any]:
    netcdf = netcdf_of(node)
    if netcdf is None:
        return _zarr_attributes(node)
    attributes = {
        name: value if dtype is None else np.asarray(value, to_dtype(dtype))[()]
        for name, value, dtype in netcdf["attributes"]
    }
    fill = attributes.get("_FillValue")
    if isinstance(node, View) and node.dtype.kind == "S" and isinstance(fill, str):
        attributes["_FillValue"] = np.bytes_(fill.encode())
    return attributes


def _zarr_attributes(node: View | Group) -> dict[str, Any]:
    attributes = {
        name: value
        for name, value in node.attributes.items()
        if not name.startswith(_ZARR_BOOKKEEPING)
    }
    if isinstance(node, Group):
        return attributes
    # xarray keeps the mark for missing values in v2's fill value, and in an attribute in v3.
    metadata = node._metadata()
    if metadata["format"] == "zarr2" and metadata["fill_value"] is not None:
        attributes["_FillValue"] = metadata["fill_value"]
    if "_FillValue" in attributes:
        attributes["_FillValue"] = _parse_fill(attributes["_FillValue"], node.dtype)
    return attributes


def _parse_real(value: Any) -> float:
    """xarray writes a v3 `_FillValue` as the base64 of a double."""
    is_packed = isinstance(value, str) and value.endswith("=")
    return float(struct.unpack("<d", base64.b64decode(value))[0] if is_packed else value)


def _parse_fill(value: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "c" and isinstance(value, list):
        return complex(*map(_parse_real, value))
    if dtype.kind in "SO":
        return base64.b64decode(value)
    return dtype.type(_parse_real(value)) if dtype.kind == "f" else value


def encoding_of(view: View, dimensions: Sequence[str], source: str) -> dict[str, Any]:
    netcdf = netcdf_of(view)
    if netcdf is None:
        return _zarr_encoding(view, dimensions)
    encoding: dict[str, Any] = {
        **dict.fromkeys(("zlib", "szip", "zstd", "bzip2", "blosc", "shuffle", "fletcher32"), False),
        "complevel": 0,
        "contiguous": netcdf["contiguous"],
        "chunksizes": None if netcdf["contiguous"] else view.chunks,
        "preferred_chunks": dict(zip(dimensions, view.chunks or (), strict=True)),
        "source": source,
        "original_shape": view.shape,
    }
    if view.dtype.kind in "TO":
        encoding["dtype"] = str
    for codec in view._metadata()["codecs"]:
        key = {"bz2": "bzip2"}.get(codec["name"], codec["name"])
        if encoding.get(key) is False:
            encoding[key] = True
            options = codec["configuration"]
            encoding["complevel"] = options.get(
                "level", options.get("clevel", encoding["complevel"])
            )
    return encoding


def _clip(sizes: int | tuple[int, ...], length: int) -> int | tuple[int, ...]:
    """The chunks of a rectilinear dimension may pass its end, but xarray's must add up to it."""
    if isinstance(sizes, int):
        return sizes
    ends = np.minimum(np.cumsum(sizes), length)
    return tuple(size for size in np.diff(ends, prepend=0).tolist() if size) or (0,)


def _zarr_encoding(view: View, dimensions: Sequence[str]) -> dict[str, Any]:
    chunks = tuple(map(_clip, view.chunks or (), view.shape))
    shards = view.shards and tuple(map(_clip, view.shards, view.shape))
    encoding: dict[str, Any] = {
        "chunks": chunks,
        "shards": shards,
        "preferred_chunks": dict(zip(dimensions, shards or chunks, strict=True)),
    }
    # Those of v2 are left out, since with them to_zarr refuses to write its default, v3.
    metadata = view._metadata()
    codecs = metadata["codecs"] if metadata["format"] == "zarr3" else []
    for i, codec in enumerate(codecs):
        if codec["name"] in ("bytes", "vlen-utf8", "vlen-bytes"):
            encoding.update(filters=tuple(codecs[:i]), compressors=tuple(codecs[i + 1 :]))
    return encoding
