"""Selections as values."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._dims import Dims
from ._domain import IndexDomain, OutputMap, domain_of, identity_on
from ._elements import to_json_text
from ._keys import NUMPY, OUTER, VECTORIZED, Indexer, Sizes, require, to_labels, to_sizes, to_terms

PICKLE_VERSION = 1


class IndexTransform:
    """An immutable function from a box of indices to coordinates in an array.

    `IndexTransform(domain)` is the identity. Or make one with `from_shape` or `from_json`, or take
    a view's. `[]`, `oindex` and `vindex` narrow it as they do a view.
    """

    __slots__ = ("_core",)
    __iter__ = None

    def __init__(self, domain: IndexDomain | _core.Transform) -> None:
        self._core = domain if isinstance(domain, _core.Transform) else identity_on(domain)

    @staticmethod
    def from_shape(shape: Sizes, labels: Sequence[str] = ()) -> IndexTransform:
        """The identity on an array of this shape."""
        return IndexTransform(_core.Transform.identity(to_sizes(shape), to_labels(labels)))

    @staticmethod
    def from_json(body: Any) -> IndexTransform:
        """Reads an ndsel message or TensorStore's JSON, either parsed or as text."""
        text = body if isinstance(body, str) else to_json_text(body)
        try:
            return IndexTransform(_core.Transform.from_json(text))
        except IndexError as error:
            raise ValueError(*error.args) from None

    def to_json(self) -> dict[str, Any]:
        """ndsel's canonical body, which TensorStore reads too."""
        body: dict[str, Any] = json.loads(self._core.to_json())
        return body

    @property
    def domain(self) -> IndexDomain:
        return domain_of(self._core)

    @property
    def maps(self) -> tuple[OutputMap, ...]:
        """How each output is computed. An index array that is kept as runs is listed in full."""
        return tuple(_to_map(*self._core.describe_map(d)) for d in range(self.output_rank))

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the domain."""
        return self._core.shape()

    @property
    def origin(self) -> tuple[int, ...]:
        """The lower bounds of the domain."""
        return self._core.origin()

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the domain's dimensions, with "" for none."""
        return tuple(self._core.labels())

    @property
    def input_rank(self) -> int:
        return len(self.shape)

    @property
    def output_rank(self) -> int:
        return self._core.output_rank()

    def __call__(self, point: Sizes) -> tuple[int, ...]:
        """Maps one point."""
        return self._core.map(to_sizes(point))

    def then(self, following: IndexTransform) -> IndexTransform:
        """The transform that applies this one, and `following` to the result."""
        require(following, IndexTransform)
        return IndexTransform(self._core.then(following._core))

    def inverse(self) -> IndexTransform:
        """The inverse, or a ValueError that says why there is none."""
        return IndexTransform(self._core.inverse())

    def output_box(self) -> IndexDomain:
        """The smallest box that holds every output."""
        return domain_of(self._core.output_box())

    def indices(self) -> tuple[NDArray[np.int64], ...]:
        """The coordinates as NumPy indices: `array[t.indices()]` is what `t` selects."""
        outputs = [self._core.coordinates(d) for d in range(self.output_rank)]
        return tuple(
            np.broadcast_to(np.frombuffer(values, np.int64).reshape(shape), self.shape)
            for shape, values in outputs
        )

    def apply(self, operations: Dims) -> IndexTransform:
        """Applies operations in the literal dialect."""
        require(operations, Dims)
        return IndexTransform(self._core.apply(operations._core))

    def slice_by_domain(self, box: IndexDomain | IndexTransform) -> IndexTransform:
        """Slices to `box`, or to its domain, by label where both have labels."""
        core = box._core if isinstance(box, IndexTransform) else identity_on(box)
        return IndexTransform(self._core.slice_by_domain(core))

    def overlaps(self, other: IndexTransform) -> bool:
        """Whether the two selections from one array have an element in common."""
        require(other, IndexTransform)
        return self._core.overlaps(other._core)

    def points_within(self, box: IndexDomain) -> IndexTransform | None:
        """The inputs whose outputs lie in `box`, as a transform into the domain, or None."""
        points = self._core.points_within(identity_on(box))
        return None if points is None else IndexTransform(points)

    def __getitem__(self, key: Any) -> IndexTransform:
        return self._select(NUMPY, key)

    @property
    def oindex(self) -> Indexer[IndexTransform]:
        """Indexing in which each array selects along its own dimension."""
        return Indexer(self._select, OUTER)

    @property
    def vindex(self) -> Indexer[IndexTransform]:
        """Indexing in which the arrays broadcast together, and their dimensions come first."""
        return Indexer(self._select, VECTORIZED)

    def _select(self, mode: int, key: Any) -> IndexTransform:
        return IndexTransform(self._core.select(mode, to_terms(key)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexTransform) and self._core.equals(other._core)

    def __hash__(self) -> int:
        return self._core.hash()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_transform, (PICKLE_VERSION, _core.save_transform(self._core))

    def __repr__(self) -> str:
        return f"<ixform.IndexTransform {self._core!r}>"


def align(source: IndexDomain, target: IndexDomain) -> IndexTransform:
    """Maps each point of `target` to the point of `source` that broadcasts to it, by label."""
    return IndexTransform(identity_on(source).align(identity_on(target)))


def _to_map(offset: int, stride: int, input_dimension: int, array: Any) -> OutputMap:
    if array is not None:
        return OutputMap(offset, stride, None, np.frombuffer(array[1], np.int64).reshape(array[0]))
    return OutputMap(offset, stride, None if input_dimension < 0 else input_dimension)


def load_transform(version: int, state: tuple[Any, Any]) -> IndexTransform:
    """Stored pickles name this function."""
    if version != PICKLE_VERSION:
        raise ValueError(f"the pickle has format {version}, which needs a newer ixform")
    return IndexTransform(_core.load_transform(*state))


def normalize_ndsel(message: Any) -> dict[str, Any]:
    """Rewrites an ndsel message as its canonical body. An error starts with the reason code."""
    body: dict[str, Any] = json.loads(_core.normalize_ndsel(to_json_text(message)))
    return body
