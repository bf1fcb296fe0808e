"""The backend behind `xarray.open_dataset(path, engine="ixform")`."""

from __future__ import annotations

import base64
import os
import struct
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from ._context import Context
from ._open import Group, open
from ._view import View

# What Zarr v2 and netCDF-4 keep in attributes for their own use.
_BOOKKEEPING = ("_ARRAY_DIMENSIONS", "_nczarr", "_NCZARR", "_NCProperties", "_Netcdf4")


class _LazyArray(BackendArray):
    def __init__(self, view: View) -> None:
        self.view = view
        self.shape = view.shape
        self.dtype = view.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        vectorized = isinstance(key, indexing.VectorizedIndexer)
        return (self.view.vindex if vectorized else self.view.oindex)[key.tuple].read()


def _to_attributes(attributes: dict[str, Any], is_hdf5: bool) -> dict[str, Any]:
    # netCDF-4 stores a single number as a list.
    return {
        name: value[0] if is_hdf5 and isinstance(value, list) and len(value) == 1 else value
        for name, value in attributes.items()
        if not name.startswith(_BOOKKEEPING)
    }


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


def _to_variable(name: str, view: View) -> Any:
    metadata = view._metadata()
    is_hdf5 = metadata["format"] == "hdf5"
    attributes = _to_attributes(metadata["attributes"], is_hdf5)
    labels = metadata["attributes"].get("_ARRAY_DIMENSIONS") or view.labels
    if is_hdf5 and attributes.get("CLASS") == "DIMENSION_SCALE":
        labels = name, *labels[1:]
        attributes = {
            key: value for key, value in attributes.items() if key not in ("CLASS", "NAME")
        }
    dimensions = [label or f"{name}_dim_{d}" for d, label in enumerate(labels)]

    # xarray keeps the mark for missing values in v2's fill value, and in an attribute elsewhere.
    if metadata["format"] == "zarr2" and metadata["fill_value"] is not None:
        attributes["_FillValue"] = metadata["fill_value"]
    if "_FillValue" in attributes and not is_hdf5:
        attributes["_FillValue"] = _parse_fill(attributes["_FillValue"], view.dtype)

    encoding = {"preferred_chunks": dict(zip(dimensions, view.chunks or (), strict=True))}
    data = indexing.LazilyIndexedArray(_LazyArray(view))
    return xarray.Variable(dimensions, data, attributes, encoding)


def _is_variable(member: View | Group) -> bool:
    only_a_dimension = "This is a netCDF dimension but not a netCDF variable"
    return isinstance(member, View) and only_a_dimension not in str(member.attributes.get("NAME"))


class Backend(BackendEntrypoint):
    """Opens a group, with lazy outer and vectorised indexing."""

    description = "Open Zarr and netCDF-4 groups with ixform"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: Any = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        context: Context | None = None,
    ) -> xarray.Dataset:
        node = open(filename_or_obj, context=context)
        node = node[group] if group and isinstance(node, Group) else node
        if not isinstance(node, Group):
            raise ValueError(f"{os.fsdecode(filename_or_obj)} is an array, not a group")
        dropped = [drop_variables] if isinstance(drop_variables, str) else drop_variables or ()
        members = {name: node[name] for name in node if name not in dropped}
        variables = {
            name: _to_variable(name, member)
            for name, member in members.items()
            if _is_variable(member)
        }
        decoded, attributes, coordinates = xarray.conventions.decode_cf_variables(
            variables,
            _to_attributes(node.attributes, "_NCProperties" in node.attributes),
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )
        dataset = xarray.Dataset(decoded, attrs=attributes)
        return dataset.set_coords(coordinates.intersection(decoded))
