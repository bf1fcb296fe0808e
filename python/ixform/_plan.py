"""The planner, for owners of other storage."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from . import _core
from ._core import Piece
from ._keys import ChunkSizes, Sizes, require, to_chunk_sizes, to_sizes
from ._transform import IndexTransform


class Plan:
    """One piece for each chunk that a selection touches, made on demand."""

    def __init__(self, core: _core.Plan) -> None:
        self._core = core

    def __len__(self) -> int:
        return len(self._core)

    def __iter__(self) -> Iterator[Piece]:
        return cast("Iterator[Piece]", self._core.pieces(IndexTransform))


def plan(transform: IndexTransform, chunks: ChunkSizes, shape: Sizes | None = None) -> Plan:
    """Plans a transform on a grid, with no I/O.

    chunks: for each dimension, one size or the size of each chunk in turn.
    shape: the array's. With it, an edge chunk is covered when its part inside the array is.
    """
    require(transform, IndexTransform)
    sizes = None if shape is None else to_sizes(shape)
    return Plan(_core.Plan.create(transform._core, to_chunk_sizes(chunks), sizes))
