"""Index operations in the literal dialect."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._keys import to_integer, to_integers, to_labels, to_sizes

Integers = int | Iterable[int]
Bounds = int | None | Iterable[int | None]


def _bounds(values: Any) -> list[int | None]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    listed = values if is_list else [values]
    return [None if value is None else to_integer(value) for value in listed]


def _to_position(position: int) -> int:
    return to_integer(position, bits=32)


def _to_indices(arrays: Iterable[ArrayLike]) -> list[NDArray[Any]]:
    indices: list[NDArray[Any]] = []
    for array in arrays:
        is_mask = np.asarray(array).dtype == bool
        indices += np.asarray(array).nonzero() if is_mask else [to_integers(array)]
    return indices


class Dims:
    """A chain of operations on dimensions that are chosen by position or label.

        view.apply(Dims("x", "y").half_open([10, 20], [30, 40]).translate_to(0))

    The dialect is TensorStore's: a negative number is a coordinate, nothing is clamped, and a
    slice keeps its origin. An argument has an entry for each dimension, or is one for them all.
    None leaves a bound as it is.
    """

    def __init__(self, *dimensions: int | str) -> None:
        names = [name if isinstance(name, str) else _to_position(name) for name in dimensions]
        self._core = _core.Dims.of(names)

    @staticmethod
    def all() -> Dims:
        """Chooses every dimension."""
        return Dims()._with(_core.Dims.all())

    @staticmethod
    def range(start: int | None, stop: int | None, step: int = 1) -> Dims:
        """Chooses the dimensions start:stop:step."""
        first, last = (None if end is None else _to_position(end) for end in (start, stop))
        return Dims()._with(_core.Dims.range(first, last, _to_position(step)))

    def translate_by(self, offsets: Bounds) -> Dims:
        """Adds to the indices."""
        return self._with(self._core.translate_by(_bounds(offsets)))

    def translate_to(self, origins: Bounds) -> Dims:
        """Moves the lower bounds to `origins`."""
        return self._with(self._core.translate_to(_bounds(origins)))

    def half_open(self, starts: Bounds, stops: Bounds, steps: Integers = 1) -> Dims:
        """Slices. The new origin is start / step, rounded towards zero."""
        return self._with(self._core.half_open(_bounds(starts), _bounds(stops), to_sizes(steps)))

    def closed(self, starts: Bounds, lasts: Bounds, steps: Integers = 1) -> Dims:
        """Slices up to and including `lasts`."""
        return self._with(self._core.closed(_bounds(starts), _bounds(lasts), to_sizes(steps)))

    def sized(self, starts: Bounds, sizes: Bounds, steps: Integers = 1) -> Dims:
        """Slices to `sizes` indices."""
        return self._with(self._core.sized(_bounds(starts), _bounds(sizes), to_sizes(steps)))

    def stride(self, strides: Integers) -> Dims:
        """Makes new index i stand for old index stride * i."""
        return self._with(self._core.stride(to_sizes(strides)))

    def at(self, indices: Integers) -> Dims:
        """Fixes each dimension at one index, and removes it."""
        return self._with(self._core.at(to_sizes(indices)))

    def transpose(self) -> Dims:
        """Puts the dimensions, which must be all that there are, in the order named."""
        return self._with(self._core.transpose())

    def move_to(self, positions: Integers) -> Dims:
        """Moves the dimensions. One position is where the group starts or, if negative, ends."""
        return self._with(self._core.move_to(list(map(_to_position, to_sizes(positions)))))

    def add_new(self) -> Dims:
        """Adds dimensions with the implicit bounds [0, 1). It must come first in a chain."""
        return self._with(self._core.add_new())

    def diagonal(self) -> Dims:
        """Replaces the dimensions by their diagonal, which becomes dimension 0."""
        return self._with(self._core.diagonal())

    def label(self, labels: str | Iterable[str]) -> Dims:
        """Names the dimensions. An empty label removes a name."""
        return self._with(self._core.label(to_labels(labels)))

    def mark_implicit(self, lower: bool | None, upper: bool | None) -> Dims:
        """True makes that side's bounds implicit, and False makes them explicit."""
        sides = (None if side is None else bool(side) for side in (lower, upper))
        return self._with(self._core.mark_implicit(*sides))

    def oindex(self, *arrays: ArrayLike) -> Dims:
        """Replaces each dimension by the dimensions of its array.

        A mask stands for its true positions. One of several dimensions must be the only argument.
        """
        first = np.asarray(arrays[0]) if len(arrays) == 1 else None
        if first is not None and first.dtype == bool:
            return self._with(self._core.mask(np.asarray(first, order="C")))
        indices = _to_indices(arrays)
        if len(indices) != len(arrays):
            raise IndexError("a mask of several dimensions must be the only argument of oindex")
        return self._with(self._core.oindex(indices))

    def vindex(self, *arrays: ArrayLike) -> Dims:
        """Replaces the dimensions by those of the arrays broadcast together, which come first."""
        return self._with(self._core.vindex(_to_indices(arrays)))

    def points(self, points: ArrayLike) -> Dims:
        """As `vindex`, for one array whose last axis has a coordinate for each dimension."""
        return self._with(self._core.points(to_integers(points)))

    def _with(self, core: _core.Dims) -> Dims:
        longer = copy.copy(self)
        longer._core = core
        return longer
