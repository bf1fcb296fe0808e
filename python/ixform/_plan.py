"""The planner, for owners of other storage."""

from __future__ import annotations

from collections.abc import Iterator

from . import _core
from ._keys import ChunkSizes, Sizes, to_chunk_sizes, to_sizes
from ._transform import IndexTransform


class Piece:
    """The selected elements of one chunk. To read them:

    result[piece.result_transform.indices()] = chunk[piece.chunk_transform.indices()]
    """

    __slots__ = ("_core",)

    def __init__(self, core: _core.Piece) -> None:
        self._core = core

    @property
    def chunk(self) -> tuple[int, ...]:
        """The chunk's position in the grid."""
        return self._core.chunk()

    @property
    def size(self) -> int:
        """The number of selected elements."""
        return self._core.size()

    @property
    def covers_chunk(self) -> bool:
        """True only if every element of the chunk is selected."""
        return self._core.covers_chunk()

    @property
    def chunk_transform(self) -> IndexTransform:
        """Where the elements lie, counted from the chunk's first index."""
        return IndexTransform(self._core.chunk_transform())

    @property
    def result_transform(self) -> IndexTransform:
        """Where the elements go, in the domain of the planned transform."""
        return IndexTransform(self._core.result_transform())

    def __repr__(self) -> str:
        return f"<ixform.Piece chunk={self.chunk} size={self.size}>"


class Plan:
    """One piece for each chunk that a selection touches, made on demand."""

    def __init__(self, core: _core.Plan) -> None:
        self._core = core

    def __len__(self) -> int:
        return len(self._core)

    def __iter__(self) -> Iterator[Piece]:
        return map(Piece, self._core)


def plan(transform: IndexTransform, chunks: ChunkSizes, shape: Sizes | None = None) -> Plan:
    """Plans a transform on a grid, with no I/O.

    chunks: for each dimension, one size or the size of each chunk in turn.
    shape: the array's. With it, an edge chunk is covered when its part inside the array is.
    """
    sizes = None if shape is None else to_sizes(shape)
    return Plan(_core.Plan.create(transform._core, to_chunk_sizes(chunks), sizes))
