"""Turns what is wanted of a coordinate into the numbers and the text that the core takes."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._view import View

Value = int | float | str

# The core takes a value, a list of them, or the start, the stop and the step of a range.
Wanted = tuple[Value | None, list[Value] | None, tuple[Value | None, Value | None, int] | None]


class NotInCoordinate(KeyError, IndexError):
    """NumPy raises the second of these for what is not there, and xarray the first."""

    __str__ = IndexError.__str__


def labels_of_lists(indexers: Mapping[str, Any]) -> dict[str, str]:
    """The label of each indexer that is a flat view or an array of xarray."""
    found = {}
    for name, given in indexers.items():
        labels = given.labels if isinstance(given, View) else getattr(given, "dims", ())
        if len(labels) == 1 and labels[0]:
            found[name] = str(labels[0])
    return found


def to_wanted(group: _core.Group, name: str, given: Any) -> Wanted:
    if isinstance(given, slice):
        start, stop = (
            None if end is None else _to_value(name, _decode(group, name, end))
            for end in (given.start, given.stop)
        )
        return None, None, (start, stop, 1 if given.step is None else operator.index(given.step))
    given = _decode(group, name, given)
    if getattr(given, "ndim", 0) > 1:
        raise ValueError(f"{name} is selected by a flat list, not by {given.ndim} dimensions")
    values = given if isinstance(given, list | tuple) else np.asarray(given)
    if isinstance(values, np.ndarray) and values.ndim == 0:
        return _to_value(name, values[()]), None, None
    return None, [_to_value(name, value) for value in values], None


def _decode(group: _core.Group, name: str, given: Any) -> Any:
    """The numbers of a view may be packed, or count time."""
    if not isinstance(given, View) or given.dtype.kind not in "iuf" or given.ndim > 1:
        return given
    values = group.wanted_values(name, given._core)
    return values if given.ndim else np.array(values[0], object)


def _to_value(name: str, value: Any) -> Value:
    """A date that is not text is an instant, so it is spelt with a fraction of a second."""
    if getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic):
        value = np.asarray(value)[()]
    if hasattr(value, "to_datetime64"):
        value = value.to_datetime64()
    if type(value) is datetime.date:
        value = np.datetime64(value)
    if isinstance(value, np.datetime64):
        return str(value if value.dtype == "M8[ns]" else value.astype("M8[us]"))
    if hasattr(value, "isoformat"):
        return str(value.isoformat(timespec="microseconds"))
    if isinstance(value, str | bytes):
        return value.decode() if isinstance(value, bytes) else str(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value) if -(2**63) <= int(value) < 2**63 else float(value)
    if isinstance(value, float | np.floating):
        return float(value)
    raise TypeError(
        f"{name} is selected by numbers, text or dates, not by a {type(value).__name__}"
    )
