"""Views and groups that are made of several."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._computed import axis_errors, to_axis
from ._dims import Dims
from ._elements import to_dtype, to_elements
from ._group import Group, join_groups
from ._keys import Sizes, to_sizes
from ._memory import to_core_view
from ._sparse import CsrView, open_csr
from ._view import View


def _to_list(views: Iterable[Any]) -> list[Any]:
    if not isinstance(views, Iterable) or isinstance(views, Mapping):
        raise TypeError(f"the views are a list, not {type(views).__name__}")
    return list(views)


def _to_cores(views: list[Any]) -> list[_core.View]:
    for i, view in enumerate(views):
        # NumPy would take a path as an array of one string.
        is_name = isinstance(view, str | bytes) and not isinstance(view, np.generic)
        if is_name or view is None or isinstance(view, os.PathLike | Mapping | CsrView):
            raise TypeError(f"item {i} is a {type(view).__name__}, not a view or an array")
    return [view._core if isinstance(view, View) else to_core_view(view) for view in views]


@overload
def concat(views: Iterable[View | NDArray[Any]], axis: int | str = 0) -> View: ...
@overload
def concat(views: Iterable[Group], axis: str) -> Group: ...
@overload
def concat(views: Iterable[CsrView], axis: int = 0) -> CsrView: ...
def concat(views: Iterable[Any], axis: int | str = 0) -> View | Group | CsrView:
    """Joins views of one type along a dimension. A selection reaches only those that it touches.

    Of groups, it joins each array that has the label `axis`, and takes the others from the first.
    Sparse matrices are joined along their rows.
    """
    listed = _to_list(views)
    if listed and all(isinstance(item, Group) for item in listed):
        return join_groups(listed, axis)
    if listed and all(isinstance(item, CsrView) for item in listed):
        if axis not in (0, -2):
            raise ValueError(f"sparse matrices are joined along their rows, not along {axis!r}")
        return open_csr(listed)
    cores = _to_cores(listed)
    with axis_errors():
        return View(_core.concat(cores, to_axis(axis)))


def stack(views: Iterable[View | NDArray[Any]], axis: int | str = 0) -> View:
    """Joins views of one type and shape along a new dimension.

    axis: its position, or the label of a new first dimension.
    """
    if isinstance(axis, str):
        return stack(views).apply(Dims(0).label(axis))
    cores = _to_cores(_to_list(views))
    with axis_errors():
        return View(_core.stack(cores, int(to_axis(axis))))


def overlay(
    views: Iterable[View | NDArray[Any]],
    origins: Iterable[Sizes],
    shape: Sizes | None = None,
    fill_value: ArrayLike | None = None,
) -> View:
    """Places views at origins, with later ones on top. A read reaches only the tiles that show.

    origins: for each view, the index of its first element in the result.
    shape: the tiles are cropped to it. By default it just holds them all.
    fill_value: what gaps read as. By default 0, or the missing value of encoded tiles.

    A write goes to the tile that shows at each element. One that meets a gap is refused whole.
    """
    cores = _to_cores(_to_list(views))
    if not isinstance(origins, Iterable) or isinstance(origins, str | Mapping):
        raise TypeError(f"the origins are a list, not {type(origins).__name__}")
    fill = []
    if fill_value is not None and cores:
        dtype = to_dtype(cores[0].dtype())
        # The core converts numbers, and refuses a loss.
        is_number = dtype.kind in "biufc" and np.asarray(fill_value).dtype.kind in "biufc"
        fill.append(to_core_view(fill_value if is_number else to_elements(fill_value, dtype)))
    places = [to_sizes(origin) for origin in origins]
    return View(_core.overlay(cores, places, None if shape is None else to_sizes(shape), fill))
