"""The methods that make computed views. They are lazy, and their results are ordinary views."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._described import Described
from ._elements import to_elements, to_type_name
from ._keys import Sizes, to_sizes
from ._sources import array_source

if TYPE_CHECKING:
    from ._view import View

Axis = int | str
PadMode = Literal["constant", "edge", "wrap", "reflect", "symmetric"]
DownsampleMethod = Literal["stride", "mean", "min", "max", "median", "mode"]


class Computing(Described):
    __slots__ = ()

    if TYPE_CHECKING:

        def _derive(self, core: _core.View) -> View: ...

    def astype(self, dtype: DTypeLike) -> View:
        """Converts numbers and times as NumPy does.

        Reading a float that no integer of the type can hold is a ValueError.
        """
        return self._derive(_core.astype(self._core, to_type_name(dtype)))

    def rescale(
        self, scale: ArrayLike, offset: ArrayLike = 0, dtype: DTypeLike | None = None
    ) -> View:
        """`view * scale + offset`, with NumPy's type and values, and then converted to `dtype`.

        Arrays broadcast to the view's shape.
        """
        name = "" if dtype is None else to_type_name(dtype)
        operands = _to_operand(scale, self.dtype), _to_operand(offset, self.dtype)
        return self._derive(_core.rescale(self._core, *operands, name))

    def decode_cf(self) -> View:
        """Masks and unpacks as xarray's `mask_and_scale` does, and drops the attributes for it."""
        return self._derive(_core.decode_cf(self._core))

    def pad(
        self,
        width: ArrayLike | Mapping[Any, ArrayLike],
        mode: PadMode = "constant",
        constant_values: ArrayLike = 0,
    ) -> View:
        """As `numpy.pad`. A mapping gives the widths of some dimensions, by position or label."""
        if isinstance(width, Mapping):
            width = [np.broadcast_to(pair, 2) for pair in self._by_dimension(width, 0)]
        if np.size(width) and np.asarray(width).dtype.kind not in "iu":
            raise TypeError("the widths must be integers")
        try:
            pairs = np.broadcast_to(width, (self.ndim, 2))
        except ValueError:
            raise ValueError(
                f"widths of shape {np.shape(width)} do not fit {self.ndim} dimensions"
            ) from None
        constants: int | _core.View = 0
        if type(constant_values) is not int or constant_values != 0:
            constants = array_source(to_elements(constant_values, self.dtype)).core
        return self._derive(_core.pad(self._core, list(map(to_sizes, pairs)), mode, constants))

    def roll(self, shift: Sizes, axis: Axis | Iterable[Axis]) -> View:
        """As `numpy.roll`."""
        core = self._core
        for by, along in np.broadcast(to_sizes(shift), self._find_axes(axis)):
            core = _core.roll(core, int(by), int(along))
        return self._derive(core)

    def windows(self, size: Sizes, axis: Axis | Iterable[Axis]) -> View:
        """As NumPy's `sliding_window_view`. The positions within a window come last."""
        sizes, axes = to_sizes(size), self._find_axes(axis)
        if len(sizes) != len(axes):
            raise ValueError(f"there are {len(sizes)} sizes for {len(axes)} dimensions")
        core = self._core
        for length, along in zip(sizes, axes, strict=True):
            core = _core.windows(core, length, along)
        return self._derive(core)

    def downsample(
        self, factors: Sizes | Mapping[Any, int], method: DownsampleMethod = "mean"
    ) -> View:
        """One element for each block, as in TensorStore. Partial blocks at the end count.

        factors: one for each dimension, one for all, or a mapping by position or label.
        """
        if isinstance(factors, Mapping):
            factors = self._by_dimension(factors, 1)
        elif not isinstance(factors, Iterable):
            factors = [factors] * self.ndim
        return self._derive(_core.downsample(self._core, to_sizes(factors), method))

    # Comparing reads, since identity would silently give one truth value for all the elements.
    def __eq__(self, other: object) -> Any:
        return self.read() == (other.read() if isinstance(other, Computing) else other)

    def __ne__(self, other: object) -> Any:
        return self.read() != (other.read() if isinstance(other, Computing) else other)

    __hash__ = object.__hash__

    def _find_axes(self, axes: Axis | Iterable[Axis]) -> list[int]:
        listed = [axes] if isinstance(axes, str) or not isinstance(axes, Iterable) else axes
        with axis_errors():
            return [_core.find_axis(self._core, to_axis(axis)) for axis in listed]

    def _by_dimension(self, some: Mapping[Any, Any], otherwise: int) -> list[Any]:
        found = dict(zip(self._find_axes(some), some.values(), strict=True))
        return [found.get(d, otherwise) for d in range(self.ndim)]


def _to_operand(value: Any, dtype: np.dtype[Any]) -> int | float | _core.View:
    """Python's own numbers give way to the view's type, as they do in NumPy."""
    if type(value) is float or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    is_number = type(value) in (int, complex)
    return array_source(np.asarray(value, np.result_type(dtype, value) if is_number else None)).core


def to_axis(name: Axis) -> Axis:
    return name if isinstance(name, str) else operator.index(name)


@contextmanager
def axis_errors() -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise np.exceptions.AxisError(str(error)) from None
