"""What is appended to a dataset, at once or a step at a time."""

from __future__ import annotations

import datetime
import sys
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._memory import to_core_view
from ._view import View


class Appender:
    """Gathers steps, and appends them when they complete a chunk, so that each is stored once.

    Leaving a `with` block closes it, even on an exception. So does dropping it, but an error can
    then only be printed, and make the program exit with 1.
    """

    def __init__(self, core: _core.Appender) -> None:
        self._core = core
        weakref.finalize(self, core.drop)

    def append(self, steps: Mapping[Any, Any]) -> None:
        """Takes what `Group.append` does. The values are checked and copied before it returns."""
        self._core.append(to_core_group(steps))

    def flush(self) -> None:
        """Stores all that it holds."""
        self._core.flush()

    def close(self) -> None:
        """Stores the rest. Later appends fail."""
        self._core.close()

    def __enter__(self) -> Appender:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def to_core_group(dataset: Any) -> _core.Group:
    """From a Group, an xarray Dataset, or a mapping from names to views and arrays."""
    if isinstance(core := getattr(dataset, "_core", None), _core.Group):
        return core
    if "xarray" in sys.modules and isinstance(dataset, sys.modules["xarray"].Dataset):
        from ._xarray_groups import from_xarray

        return from_xarray(dataset)
    if not isinstance(dataset, Mapping) or not all(isinstance(name, str) for name in dataset):
        raise TypeError(
            "a dataset is a Group, an xarray Dataset or a mapping from names to arrays, "
            f"not this {type(dataset).__name__}"
        )
    if any(hasattr(each, "coords") for each in dataset.values()):
        # Their coordinates say where their values go.
        labelled = {name: each for name, each in dataset.items() if hasattr(each, "coords")}
        merged = sys.modules["xarray"].merge([labelled], join="exact", compat="equals")
        dataset = {**dataset, **merged.variables}
    return _core.make_group([(name, _to_view(each), None) for name, each in dataset.items()], "{}")


def _to_view(values: Any) -> _core.View:
    if isinstance(values, View):
        return values._core
    if hasattr(values, "dims") and hasattr(values, "attrs"):
        from ._xarray_groups import from_variable

        return from_variable(values)
    array: Any = np.ma.asarray(values)
    if np.ma.is_masked(array):
        array = array.astype(np.result_type(array, np.float32)).filled(np.nan)
    array = np.asarray(array)
    if array.dtype == object and array.size and isinstance(array.flat[0], datetime.date):
        array = array.astype("M8[us]")
    return to_core_view(array)
