"""xarray's datasets as groups of the core."""

from __future__ import annotations

from typing import Any

import xarray
from xarray.core import indexing

from . import _core
from ._dims import Dims
from ._elements import to_json_text
from ._memory import to_core_view
from ._view import View
from ._xarray_arrays import LazyArray, select


def from_xarray(dataset: xarray.Dataset) -> _core.Group:
    attributes = dict(dataset.attrs)
    if listed := [str(name) for name in dataset.coords if name not in dataset.dims]:
        attributes["coordinates"] = " ".join(listed)
    arrays: list[tuple[str, _core.View, str | None]] = [
        (str(name), from_variable(variable), None) for name, variable in dataset.variables.items()
    ]
    return _core.make_group(arrays, to_json_text(attributes))


def from_variable(variable: Any) -> _core.View:
    """With its labels and attributes. One that our engine has not read yet stays lazy."""
    data: Any = variable._data
    while isinstance(data, indexing.MemoryCachedArray | indexing.CopyOnWriteArray):
        data = data.array
    if isinstance(data, indexing.LazilyIndexedArray) and isinstance(data.array, LazyArray):
        view = select(data.array.view, data.key)
    else:
        if variable.dtype.kind in "mO":
            kept = {
                key: variable.encoding[key]
                for key in variable.encoding.keys() & {"units", "calendar"}
            }
            plain = xarray.Variable(variable.dims, variable.values, variable.attrs, kept)
            variable = xarray.conventions.encode_cf_variable(plain)
        view = View(to_core_view(variable.values))
    if view.ndim:
        view = view.apply(Dims(*range(view.ndim)).label([str(d) for d in variable.dims]))
    described = _core.make_group([("it", view._core, to_json_text(variable.attrs))], "{}").open(
        "it"
    )
    assert isinstance(described, _core.View)
    return described
