"""What is appended to a dataset, at once or a step at a time."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._elements import to_dtype
from ._memory import as_masked, is_from_xarray, loaded, to_core_view
from ._values import to_values

# The arrays of a group that have some names.
FindTargets = Callable[[list[str]], Mapping[str, _core.View]]


class Appender:
    """Gathers steps, and appends them when they complete a chunk, so that each is stored once.

    Leaving a `with` block closes it, even on an exception. So does dropping it, but an error can
    then only be printed, and make the program exit with 1.
    """

    def __init__(self, group: _core.Group, label: str, memory: int) -> None:
        self._core = _core.Appender(group, label, memory)
        self._find_targets = _target_finder(group, label)
        # At exit the core stores the steps, and those that later hooks append.
        weakref.finalize(self, self._core.drop).atexit = False

    def append(self, steps: Mapping[Any, Any]) -> None:
        """Takes what `Group.append` does. The values are checked and copied before it returns."""
        self._core.append(to_core_group(steps, self._find_targets))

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


def append_to_group(group: _core.Group, dataset: Any, label: str) -> None:
    group.append(to_core_group(dataset, _target_finder(group, label)), label)


def _target_finder(group: _core.Group, label: str) -> FindTargets:
    """It opens each array once, so that a step costs no request for metadata."""
    known: dict[str, _core.View] = {}

    def find(names: list[str]) -> Mapping[str, _core.View]:
        if new := [name for name in names if name not in known]:
            known.update(_core.appended_arrays(group, label, new))
        return known

    return find


def to_core_group(dataset: Any, find_targets: FindTargets | None = None) -> _core.Group:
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
    # Views and variables say what they mean, and the core converts them.
    plain = [n for n, v in dataset.items() if not hasattr(v, "_core") and not is_from_xarray(v)]
    targets = find_targets(plain) if find_targets else {}
    return _core.make_group(
        [(name, _to_view(each, targets.get(name)), None) for name, each in dataset.items()], "{}"
    )


def _to_view(values: Any, target: _core.View | None) -> _core.View:
    if isinstance(view := getattr(values, "_core", None), _core.View):
        return view
    if is_from_xarray(values):
        from ._xarray_groups import from_variable

        return from_variable(values)
    if target is None:
        return to_core_view(values)
    dtype, values = to_dtype(target.dtype()), loaded(values)
    # A dataset holds values, so floats for a packed array are not in doubt, and go as a view.
    masked = as_masked(values)
    if dtype.kind in "iu" and masked is not None and masked.dtype.kind == "f":
        return to_core_view(masked)
    given, type_name = to_values(values, target, dtype)
    if dtype.kind in "iu" and isinstance(given, np.ndarray) and given.dtype.kind == "f":
        return to_core_view(given)
    return given if isinstance(given, _core.View) else _core.as_stored(target, given, type_name)
