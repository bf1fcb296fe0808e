"""Lazy reductions of a view, over axes or by groups."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._described import Described
from ._memory import to_core_view

if TYPE_CHECKING:
    from ._view import View

Axis = int | str
Axes = Axis | Iterable[Axis] | None


class Reducing(Described):
    """`axis` is a position, a label, several of them, or None for all. `skipna` leaves out NaN.

    NumPy's functions of these names call the methods with `out`, and get values as for any array.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        def _derive(self, core: _core.View) -> View: ...

    def sum(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """The sum, with NumPy's type. Floats add in double precision."""
        return self._reduce("sum", axis, skipna, keepdims, numpy)

    def mean(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """The mean, with NumPy's type. It adds in double precision."""
        return self._reduce("mean", axis, skipna, keepdims, numpy)

    def var(
        self,
        axis: Axes = None,
        skipna: bool = False,
        keepdims: bool = False,
        ddof: float = 0,
        **numpy: Any,
    ) -> View:
        """The variance, which divides by the count less `ddof`."""
        return self._reduce("var", axis, skipna, keepdims, numpy, ddof=ddof)

    def std(
        self,
        axis: Axes = None,
        skipna: bool = False,
        keepdims: bool = False,
        ddof: float = 0,
        **numpy: Any,
    ) -> View:
        """The square root of `var`."""
        return self._reduce("std", axis, skipna, keepdims, numpy, ddof=ddof)

    def min(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """The least element."""
        return self._reduce("min", axis, skipna, keepdims, numpy)

    def max(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """The greatest element."""
        return self._reduce("max", axis, skipna, keepdims, numpy)

    def any(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """Whether any element is true."""
        return self._reduce("any", axis, skipna, keepdims, numpy)

    def all(
        self, axis: Axes = None, skipna: bool = False, keepdims: bool = False, **numpy: Any
    ) -> View:
        """Whether every element is true."""
        return self._reduce("all", axis, skipna, keepdims, numpy)

    def count(self, axis: Axes = None, skipna: bool = False, keepdims: bool = False) -> View:
        """How many elements are not NaN or NaT."""
        return self._reduce("count", axis, skipna, keepdims, {})

    def groupby(self, keys: ArrayLike, axis: Axis = 0) -> GroupedView:
        """Groups the positions along `axis` by `keys`: a number, time or text for each."""
        if np.ma.is_masked(keys):
            raise ValueError("some keys are masked: fill them, or leave those positions out")
        given = keys._core if isinstance(keys, Described) else to_core_view(keys)
        (along,) = self._find_axes([axis])
        return GroupedView(self, _core.groupby(self._core, given, along))

    def _reduce(
        self,
        name: str,
        axis: Axes,
        skipna: bool,
        keepdims: bool,
        numpy: dict[str, Any],
        **spread: float,
    ) -> View:
        axes = list(range(self.ndim)) if axis is None else self._find_axes(axis)
        if "out" in numpy and not skipna:
            _core.check_not_encoded(self._core, name)
            method = getattr(np.asarray(self), name)
            values = method(tuple(axes), keepdims=keepdims, **spread, **numpy)
            return values  # type: ignore[no-any-return]
        if numpy:
            raise TypeError(f"{name}() of a view does not take {', '.join(numpy)}")
        ddof = float(spread.get("ddof", 0))
        return self._derive(
            _core.reduce(self._core, name, axes, bool(skipna), bool(keepdims), ddof)
        )

    def _find_axes(self, axes: Axis | Iterable[Axis]) -> list[int]:
        listed = [axes] if isinstance(axes, str) or not isinstance(axes, Iterable) else axes
        with axis_errors():
            return [_core.find_axis(self._core, to_axis(axis)) for axis in listed]


class GroupedView:
    """What `View.groupby` gives. A reduction has one position along the axis for each of `keys`."""

    def __init__(self, view: Reducing, core: _core.GroupedView) -> None:
        self._view = view
        self._core = core

    @property
    def keys(self) -> NDArray[Any]:
        """The distinct keys, as `numpy.unique` gives them."""
        return self._view._derive(self._core.keys()).read()

    def sum(self, skipna: bool = False) -> View:
        return self._reduce("sum", skipna)

    def mean(self, skipna: bool = False) -> View:
        return self._reduce("mean", skipna)

    def var(self, skipna: bool = False, ddof: float = 0) -> View:
        return self._reduce("var", skipna, ddof)

    def std(self, skipna: bool = False, ddof: float = 0) -> View:
        return self._reduce("std", skipna, ddof)

    def min(self, skipna: bool = False) -> View:
        return self._reduce("min", skipna)

    def max(self, skipna: bool = False) -> View:
        return self._reduce("max", skipna)

    def any(self, skipna: bool = False) -> View:
        return self._reduce("any", skipna)

    def all(self, skipna: bool = False) -> View:
        return self._reduce("all", skipna)

    def count(self, skipna: bool = False) -> View:
        return self._reduce("count", skipna)

    def _reduce(self, name: str, skipna: bool, ddof: float = 0) -> View:
        return self._view._derive(self._core.reduce(name, bool(skipna), float(ddof)))


def to_axis(name: Axis) -> Axis:
    if isinstance(name, str):
        return name
    if abs(position := operator.index(name)) >= 2**31:
        raise IndexError(f"there is no dimension {position}")
    return position


@contextmanager
def axis_errors() -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise np.exceptions.AxisError(str(error)) from None
