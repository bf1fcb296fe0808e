"""What NumPy's functions do with a view."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from . import _core
from ._described import Described

# These only describe, move or compare elements, so they serve the stored numbers of any view.
_KEEP_ELEMENTS = """
    allclose append array2string array_equal array_equiv array_repr array_split array_str atleast_1d
    atleast_2d atleast_3d block broadcast_arrays broadcast_to can_cast column_stack common_type
    compress concatenate copy copyto delete diagonal dsplit dstack empty_like expand_dims extract
    flip fliplr flipud full_like hsplit hstack insert isclose iscomplexobj isin isrealobj
    matrix_transpose may_share_memory meshgrid moveaxis ndim ones_like ravel repeat reshape resize
    result_type roll rollaxis rot90 save savetxt savez savez_compressed shape shares_memory size
    sliding_window_view sort split squeeze stack swapaxes take take_along_axis tile transpose unique
    unique_all unique_counts unique_inverse unique_values unstack vsplit vstack where zeros_like
"""
_KEEPING_ELEMENTS = frozenset(_KEEP_ELEMENTS.split())


class OnlyForNumPy:
    """A method that the class has and its instances lack.

    NumPy looks for its hooks on the class. Dask and xarray look on the instance, and would take a
    view that has them for an array of values, which they would then hold unread.
    """

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        if instance is not None:
            raise AttributeError(self._method.__name__)
        return self._method


def call_function(
    function: Callable[..., Any],
    types: Collection[Any],
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
) -> Any:
    """Runs it as NumPy would, unless it would compute with numbers that stand for others."""
    views = _find_views([*arguments, *options.values()])
    if function.__name__ not in _KEEPING_ELEMENTS:
        for view in views:
            _core.check_not_encoded(view._core, function.__name__)
    plain = np.ndarray.__array_function__
    if views and any(
        t.__array_function__ is not plain and not issubclass(t, Described) for t in types
    ):
        # The other library has declined, since it does not know views.
        return function(*_read(arguments), **{key: _read(value) for key, value in options.items()})
    return plain(np.empty(0), function, (np.ndarray,), arguments, options)


def _find_views(value: Any) -> list[Described]:
    if isinstance(value, list | tuple):
        return [view for item in value for view in _find_views(item)]
    return [value] if isinstance(value, Described) else []


def _read(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_read, value))
    return np.asarray(value) if isinstance(value, Described) else value
