"""Boxes of indices, and the maps of a transform's outputs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._keys import Sizes, require, to_labels, to_sizes


class IndexDomain:
    """An immutable box of indices with labelled dimensions: the inputs of a transform."""

    __slots__ = ("_identity",)

    def __init__(self, shape: Sizes, origin: Sizes = 0, labels: Sequence[str] = ()) -> None:
        from_zero = _core.Transform.identity(to_sizes(shape), to_labels(labels))
        moved = from_zero.apply(_core.Dims.all().translate_to(to_sizes(origin)))
        self._identity = moved.domain()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._identity.shape())

    @property
    def origin(self) -> tuple[int, ...]:
        return tuple(self._identity.origin())

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the dimensions, with "" for none."""
        return tuple(self._identity.labels())

    def intersect(self, other: IndexDomain) -> IndexDomain:
        """The box that lies in both. Dimensions match by position."""
        return domain_of(self._identity.intersect(identity_on(other)))

    def hull(self, other: IndexDomain) -> IndexDomain:
        """The smallest box that holds both."""
        return domain_of(self._identity.hull(identity_on(other)))

    def merge(self, other: IndexDomain) -> IndexDomain:
        """The bounds and labels that either knows. Where both know them, they must agree."""
        return domain_of(self._identity.merge(identity_on(other)))

    def __contains__(self, point: Sequence[int]) -> bool:
        return len(point) == len(self.shape) and all(
            0 <= operator.index(index) - first < size
            for index, first, size in zip(point, self.origin, self.shape, strict=True)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexDomain) and self._identity.equals(other._identity)

    def __hash__(self) -> int:
        return self._identity.hash()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_domain, _core.save_transform(self._identity)

    def __repr__(self) -> str:
        return f"<ixform.IndexDomain {self._identity.describe_domain()}>"


@dataclass(frozen=True, eq=False)
class OutputMap:
    """One output of a transform: `offset + stride * x`.

    `x` is the input `input_dimension`, or else the entry of `array` at the input's position, which
    counts from the domain's origin. A constant has neither, and a stride of 0.
    """

    offset: int
    stride: int = 0
    input_dimension: int | None = None
    array: NDArray[np.int64] | None = None

    def _key(self) -> tuple[object, ...]:
        array = None if self.array is None else (self.array.shape, self.array.tobytes())
        return self.offset, self.stride, self.input_dimension, array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OutputMap) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def domain_of(transform: _core.Transform) -> IndexDomain:
    domain = object.__new__(IndexDomain)
    domain._identity = transform.domain()
    return domain


def identity_on(domain: IndexDomain) -> _core.Transform:
    require(domain, IndexDomain)
    return domain._identity


def load_domain(*state: Any) -> IndexDomain:
    """Stored pickles name this function."""
    return domain_of(_core.load_transform(*state))
