"""Hands the values of a write to the core as they are, so that its one rule converts them."""

from __future__ import annotations

import datetime
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._elements import encode_strings, to_elements, to_type_name
from ._memory import (
    as_masked,
    dims_of,
    has_masked_elements,
    is_from_xarray,
    loaded,
    with_encoding_of,
    with_labels,
)

# A view, an array of the core, or a NumPy array. The last comes with the name of its type, unless
# that is the target's.
Values = tuple[Any, str]

_LARGEST_EXACT = 2**53
_NOT_A_TIME = -(2**63)

_NUMBER_NAMES = {np.dtype(code): np.dtype(code).name for code in "?bhilBHILefdFD"}
_NUMBERS_OF_PYTHON = {int, float}
_PLAIN_KINDS = {np.ndarray, *_NUMBERS_OF_PYTHON, *(dtype.type for dtype in _NUMBER_NAMES)}


def to_values(values: Any, target: _core.View, dtype: np.dtype[Any]) -> Values:
    """`dtype` is that of the target."""
    kind = type(values)
    if kind is np.ndarray and values.dtype == dtype and not dtype.hasobject:
        return values, ""
    if kind is int and dtype.kind in "iu":
        return np.asarray(values, dtype), ""  # NumPy raises OverflowError if it does not fit.
    # Plain numbers need none of the care below, which takes longer than a small write does.
    if dtype.kind in "biufc" and (
        kind in _PLAIN_KINDS or (kind is list and set(map(type, values)) <= _NUMBERS_OF_PYTHON)
    ):
        array = np.asarray(values)
        may_be_rounded = kind is list and array.dtype.kind == "f" and dtype.kind in "iu"
        if not may_be_rounded and (name := _NUMBER_NAMES.get(array.dtype)):
            return array, name
    if isinstance(view := getattr(values, "_core", None), _core.View):
        return view, ""
    if is_from_xarray(values):
        return _from_xarray(values, target, dtype), ""
    if isinstance(values, list | tuple) and values and all(hasattr(v, "_core") for v in values):
        return _core.stack([v._core for v in values], 0), ""
    values = loaded(values)
    if (dates := _from_cftime(values, target)) is not None:
        return dates, ""
    if (masked := as_masked(values)) is None:
        return _to_core(values, dtype)
    if not has_masked_elements(masked):
        return _to_core(masked.data, dtype)
    # What lies under the mask may be of no type at all.
    present = np.zeros((), dtype) if masked is np.ma.masked else masked.data
    return _core.fill_masked(target, *_to_core(present, dtype), np.ma.getmaskarray(masked)), ""


def _from_xarray(values: Any, target: _core.View, dtype: np.dtype[Any]) -> _core.View:
    """A view with the array's encoding, and with its labels if the target has any of them."""
    plain = np.asarray(values)
    if (dates := _from_cftime(plain, target)) is not None:
        view = _core.as_stored(target, dates, "")
    else:
        array, type_name = _to_core(plain, dtype)
        if isinstance(array, _core.Array):
            view = array.view()
        else:
            view = _core.from_array(array, type_name or target.dtype(), False)
        view = with_encoding_of(view, values)
    names = dims_of(values)
    return (
        with_labels(view, names) if set(names) & set(target.transform().labels()) - {""} else view
    )


def _from_cftime(values: Any, target: _core.View) -> _core.Array | None:
    """The stored numbers, if the values are dates of cftime."""
    cftime = sys.modules.get("cftime")
    first = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, np.ndarray) and first.dtype == object:
        first = next(iter(np.ma.compressed(first)), None)
    if cftime is None or not isinstance(first, cftime.datetime):
        return None
    epoch = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    dates, tick = np.ma.asarray(values, object), datetime.timedelta(microseconds=1)
    counts = np.full(dates.shape, _NOT_A_TIME, np.int64)
    counts[~np.ma.getmaskarray(dates)] = [(date - epoch) // tick for date in dates.compressed()]
    return _core.count_dates(target, counts, first.calendar)


def _to_core(values: Any, dtype: np.dtype[Any]) -> Values:
    array = _to_records(values, dtype) if dtype.type is np.void else _to_array(values, dtype)
    if array.dtype.kind == "T":
        return _core.load_strings(np.asarray(array, order="C")), ""
    if array.dtype.hasobject:
        return _core.load_bytes(array.shape, encode_strings(array, "bytes")), ""
    if not array.dtype.isnative and not array.dtype.names:
        array = array.astype(array.dtype.newbyteorder("="))
    return array, "" if array.dtype == dtype else to_type_name(array.dtype)


def _to_array(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array of a type that holds the values exactly."""
    is_typed = hasattr(values, "dtype")
    # NumPy would give a list of text the length of its longest.
    array = np.asarray(values, object if dtype.hasobject and not is_typed else None)
    if not array.size:
        return np.empty(array.shape, dtype)
    # NumPy makes floats of a list that mixes large integers with other numbers.
    may_be_rounded = array.dtype.kind == "f" and dtype.kind in "iu" and not is_typed
    if may_be_rounded and (abs(array) >= _LARGEST_EXACT).any():
        array = np.asarray(values, object)
    if array.dtype.kind == "O":
        array = _from_objects(array, dtype)
    if array.dtype.kind in "UT" and dtype.kind in "mM":
        array = _parse_times(array, dtype)
    if array.dtype.char in "gG" and dtype.kind in "fc":
        return array.astype(complex if array.dtype.kind == "c" else float)
    return _in_fixed_unit(array, dtype) if array.dtype.kind in "mM" else array


def _from_objects(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    items = array.ravel().tolist()
    if dtype.kind == "O" or all(isinstance(item, bytes) for item in items):
        return array
    if dtype.kind in "TUS":
        return array.astype(np.dtypes.StringDType(coerce=False))
    if dtype.kind in "mM" or isinstance(items[0], datetime.date | datetime.timedelta):
        are_durations = dtype.kind == "m" or isinstance(items[0], datetime.timedelta)
        # Those of pandas have nanoseconds, which NumPy would drop.
        times = [item.to_numpy() if hasattr(item, "to_numpy") else item for item in items]
        return np.array(times, "m8" if are_durations else "M8").reshape(array.shape)
    if dtype.kind not in "biu":
        return array.astype(complex if dtype.kind == "c" else float)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for item in items:
        if not least <= item <= most or item != int(item):
            raise ValueError(f"{item} is not a value of {dtype}")
    return np.array([int(item) for item in items], dtype).reshape(array.shape)


def _parse_times(texts: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """In the finest unit that any of them is spelt in."""
    spelt = texts[~np.isin(np.strings.lower(texts), ["nat", ""])]
    has_unit = dtype.kind == "M" and spelt.size
    return np.asarray(texts.tolist(), np.asarray(spelt.tolist(), "M8").dtype if has_unit else dtype)


def _in_fixed_unit(times: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The core converts only between units that have a length, which months and years have not."""
    kind = times.dtype.kind
    wanted = dtype if dtype.kind == kind else np.dtype(f"{kind}8[D]")
    if not {np.datetime_data(each)[0] for each in (times.dtype, wanted)} & {"Y", "M", "generic"}:
        return times
    converted = times.astype(wanted)
    if not np.array_equal(converted, times, equal_nan=True):
        raise ValueError(f"some of the {times.dtype} are not values of {wanted}")
    return converted


def _to_records(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    given = getattr(values, "dtype", None)
    if isinstance(given, np.dtype) and given.type is np.void:
        if not (given.names and dtype.names):
            return to_elements(values, dtype) if given.names or dtype.names else np.asarray(values)
        if len(given.names) != len(dtype.names):
            raise TypeError(f"records of {given} cannot be written to {dtype}")
        return np.asarray(values)
    if type(values) is int and values == 0:
        return np.zeros((), dtype)
    if not dtype.names or isinstance(values, bytes):
        if np.asarray(values, "S").itemsize > dtype.itemsize:
            raise ValueError(f"the values are longer than records of {dtype.itemsize} bytes")
        return to_elements(values, dtype)
    loose = np.array(values, [(name, object, dtype[name].shape) for name in dtype.names])
    records = np.zeros(loose.shape, dtype)
    for name in dtype.names if records.size else ():
        base = dtype[name].base
        column = np.zeros(records[name].shape, base if base.names else base.newbyteorder("="))
        target = _core.from_array(column, to_type_name(column.dtype), True)
        target.write(*to_values(loose[name].tolist(), target, column.dtype))
        records[name] = column
    return records
