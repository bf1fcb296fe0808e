"""Arrays in memory as views of the core."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._dims import Dims
from ._elements import encode_strings, to_json_text, to_type_name

_ENCODING = (
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "_Unsigned",
    "units",
    "calendar",
)


def to_core_view(array: ArrayLike) -> _core.View:
    """Shares the array's memory where it can. A mask, labels and an encoding keep their meaning."""
    if type(array) is np.ndarray:
        return _view_of(array)
    if is_from_xarray(array):
        return with_encoding_of(with_labels(_view_of(np.asarray(array)), dims_of(array)), array)
    if isinstance(core := getattr(array, "_core", None), _core.View):
        described = _core.described_as(_view_of(np.asarray(array)), core)
        return with_labels(described, core.transform().labels())
    values = loaded(array)
    masked = as_masked(values)
    if masked is None or not has_masked_elements(masked):
        return _view_of(np.asarray(values))
    return _view_of_masked(masked)


def is_from_xarray(values: Any) -> bool:
    return isinstance(getattr(values, "dims", None), tuple) and hasattr(values, "attrs")


def dims_of(variable: Any) -> list[str]:
    """Only text that occurs once can be a label."""
    dims = variable.dims
    return [name if isinstance(name, str) and dims.count(name) == 1 else "" for name in dims]


def with_labels(view: _core.View, labels: Sequence[str]) -> _core.View:
    return view.apply(Dims(*range(len(labels))).label(labels)._core) if any(labels) else view


def with_encoding_of(view: _core.View, variable: Any) -> _core.View:
    encoding = {name: variable.attrs[name] for name in _ENCODING if name in variable.attrs}
    return _core.with_attributes(view, to_json_text(encoding)) if encoding else view


def loaded(values: Any) -> Any:
    """An array of Dask or a variable of netCDF4 may turn out to be masked."""
    if not hasattr(values, "__array__"):
        return values
    return np.asanyarray(values.compute() if hasattr(values, "dask") else values)


def as_masked(values: Any) -> Any:
    """None unless it is a masked array, or a list that has one."""
    if "numpy.ma" not in sys.modules:
        return None
    if isinstance(values, np.ma.MaskedArray):
        return values
    if not isinstance(values, list | tuple):
        return None
    if not any(issubclass(kind, np.ma.MaskedArray | list) for kind in set(map(type, values))):
        return None
    parts = [as_masked(part) for part in values]
    if all(part is None for part in parts):
        return None
    return np.ma.stack([v if part is None else part for v, part in zip(values, parts, strict=True)])


def has_masked_elements(masked: Any) -> bool:
    mask = np.ma.getmaskarray(masked)
    if not mask.dtype.names:
        return bool(mask.any())
    if np.ma.flatten_mask(mask).any():
        raise ValueError("some values are masked, but records have no missing value")
    return False


def _view_of_masked(masked: Any) -> _core.View:
    """A read-only copy with NaN or NaT, or for integers a _FillValue that none of them has."""
    kind = masked.dtype.kind
    missing: Any = np.nan if kind in "fc" else "NaT" if kind in "mM" else None
    if kind in "iu":
        limits, present = np.iinfo(masked.dtype), masked.compressed()
        ends = (limits.min, limits.max) if kind == "i" else (limits.max, limits.min)
        missing = next((end for end in ends if end not in present), None)
    if missing is None:
        raise ValueError(
            f"some values are masked, but these {masked.dtype} leave none to stand for missing; "
            "fill them, or convert them to another type"
        )
    values = masked.filled(np.array(missing, masked.dtype))
    values.flags.writeable = False
    view = _view_of(values)
    if kind not in "iu":
        return view
    return _core.with_attributes(view, to_json_text({"_FillValue": missing}))


def _view_of(values: NDArray[Any]) -> _core.View:
    """Strings, and numbers in a foreign byte order, are copied."""
    if not values.dtype.isnative and not values.dtype.names:
        values = values.astype(values.dtype.newbyteorder("="))
        values.flags.writeable = False
    if values.dtype.kind not in "TO":
        return _core.from_array(values, to_type_name(values.dtype), values.flags.writeable)
    name = "bytes" if values.size and isinstance(values.flat[0], bytes) else "string"
    return _core.from_strings(name, values.shape, encode_strings(values, name))
