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


def attributes_of(node: View | Group, is_netcdf: bool) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for name, value, dtype in _describe(node)["attributes"]:
        # netCDF has no list of one, and its old files cannot be told from plain HDF5.
        while is_netcdf and isinstance(value, list) and len(value) == 1:
            value = value[0]
        attributes[name] = value if dtype is None else np.asarray(value, to_dtype(dtype))[()]
    if isinstance(node, View) and "_FillValue" in attributes:
        attributes["_FillValue"] = _to_fill(attributes["_FillValue"], node)
    return attributes


def unlimited_of(view: View) -> list[str]:
    return list(_describe(view)["unlimited"])


def _describe(node: View | Group) -> Any:
    return json.loads(_core.describe_for_xarray(node._core))


def _to_real(value: Any) -> float:
    """xarray writes each part of a complex `_FillValue` as the base64 of a double."""
    is_packed = isinstance(value, str) and value.endswith("=")
    return float(struct.unpack("<d", base64.b64decode(value))[0] if is_packed else value)


def _to_fill(value: Any, view: View) -> Any:
    dtype = view.dtype
    if dtype.kind == "c" and isinstance(value, list):
        return complex(*map(_to_real, value))
    if dtype.kind in "SO" and isinstance(value, str):
        if view.format.startswith("zarr"):
            return base64.b64decode(value)
        return np.bytes_(value.encode()) if dtype.kind == "S" else value
    is_untyped = not isinstance(value, np.generic | np.ndarray | list)
    return dtype.type(_to_real(value)) if dtype.kind == "f" and is_untyped else value


def encoding_of(view: View, dimensions: Sequence[str], group: Group) -> dict[str, Any]:
    """A derived array has none, since no file says how it should be stored."""
    if not view.location or not group.location:
        return {}
    if not group._core.is_netcdf():
        return _zarr_encoding(view, dimensions)
    described = _describe(view)
    encoding: dict[str, Any] = {
        **dict.fromkeys(("zlib", "szip", "zstd", "bzip2", "blosc", "shuffle", "fletcher32"), False),
        "complevel": 0,
        "contiguous": described["contiguous"],
        "chunksizes": None if described["contiguous"] else view.chunks,
        "preferred_chunks": dict(zip(dimensions, view.chunks or (), strict=False)),
        "source": group.location,
        "original_shape": view.shape,
    }
    if view.dtype.kind in "TO":
        encoding["dtype"] = str
    if names := described["enumeration"]:
        metadata = {"enum": dict(names["members"]), "enum_name": names["name"]}
        encoding["dtype"] = np.dtype(view.dtype, metadata=metadata)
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
