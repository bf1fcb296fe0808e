"""Views and groups that are made of several."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._computed import axis_errors, to_axis
from ._dims import Dims
from ._group import Group
from ._groups import concat_groups as join_groups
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
