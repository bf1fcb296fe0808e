"""The methods that make computed views. They are lazy, and their results are ordinary views."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arithmetic import Calculating, to_operands
from ._elements import to_elements, to_type_name
from ._keys import Sizes, to_sizes
from ._memory import to_core_view
from ._reductions import Axis, Reducing
from ._reductions import axis_errors as axis_errors
from ._reductions import to_axis as to_axis

if TYPE_CHECKING:
    from ._view import View

PadMode = Literal["constant", "edge", "wrap", "reflect", "symmetric"]
DownsampleMethod = Literal["stride", "mean", "min", "max", "median", "mode"]


class Computing(Calculating, Reducing):
    __slots__ = ()

    def astype(self, dtype: DTypeLike) -> View:
        """Converts numbers and times as NumPy does.

        Reading a float that no integer of the type can hold is a ValueError.
        """
        return self._derive(_core.astype(self._core, to_type_name(dtype)))

    def rescale(
        self, scale: ArrayLike, offset: ArrayLike = 0, dtype: DTypeLike | None = None
    ) -> View:
        """`view * scale + offset`, computed in a type that also holds `dtype`, and then converted.

        Arrays and views broadcast to the view's shape.
        """
        name = "" if dtype is None else to_type_name(dtype)
        _, factor, addend = to_operands([self, scale, offset])
        return self._derive(_core.rescale(self._core, factor, addend, name))

    def decode_cf(self) -> View:
        """Masks and unpacks as xarray's `mask_and_scale` does, and drops the attributes for it."""
        return self._derive(_core.decode_cf(self._core))

    def raw(self) -> View:
        """The stored numbers, with no packing and no missing value. Writes reach the array."""
        return self._derive(_core.raw(self._core))

    def pad(
        self,
        width: ArrayLike | Mapping[Any, ArrayLike],
        mode: PadMode = "constant",
        constant_values: ArrayLike | None = None,
    ) -> View:
        """As `numpy.pad`. A mapping gives the widths of some dimensions, by position or label.

        By default the constant is 0, or the missing value of an encoded array.
        """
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
        constants: Any = constant_values
        # The number 0 is the zero of any type.
        if constants is not None and (type(constants) is not int or constants != 0):
            constants = (to_core_view(to_elements(constants, self.dtype)),)
        widths = [(before, after) for before, after in map(to_sizes, pairs)]
        return self._derive(_core.pad(self._core, widths, str(mode), constants))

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
        return self._derive(_core.downsample(self._core, to_sizes(factors), str(method)))

    def _match_masks(self, key: Any) -> Any:
        """Turns each mask that is a view so that its labels meet those of this view."""
        terms = list(key) if isinstance(key, tuple) else [key]
        if not any(isinstance(term, Computing) and term.dtype == bool for term in terms):
            return key
        taken = [_count_dimensions(term) for term in terms]
        start = 0
        for i, term in enumerate(terms):
            end = start + (self.ndim - sum(taken) if term is ... else taken[i])
            met, start = self.labels[start:end], end
            if not isinstance(term, Computing) or term.dtype != bool:
                continue
            pairs = zip(term.labels, met, strict=False)
            if not any(own and own != other and own in self.labels for own, other in pairs):
                continue
            if "" in met or set(met) != set(term.labels):
                raise IndexError(f"a mask with the labels {term.labels} meets the dimensions {met}")
            terms[i] = term._derive(term._core.transpose(list(met)))
        return tuple(terms)

    def _by_dimension(self, some: Mapping[Any, Any], otherwise: int) -> list[Any]:
        found = dict(zip(self._find_axes(some), some.values(), strict=True))
        return [found.get(d, otherwise) for d in range(self.ndim)]


def _count_dimensions(term: Any) -> int:
    if term is None or term is ...:
        return 0
    array = np.asarray(term) if isinstance(term, list | bool) else term
    return int(array.ndim) if getattr(array, "dtype", None) == np.bool_ else 1
