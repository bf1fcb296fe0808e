"""Rows of sparse matrices that are stored in AnnData's layout."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._context import Context
from ._elements import to_dtype
from ._group import Group
from ._keys import to_terms
from ._open import Location
from ._open import open as open_node
from ._transfers import read_batch
from ._transform import IndexTransform
from ._view import View, wrap

FILES_OPENED_AT_ONCE = 16


class CsrView:
    """A lazy selection of a sparse matrix's rows. Only reading does I/O.

    `[]` takes a slice, a list in any order, a mask or `ixform.ranges`, and gives another view. One
    index gives a matrix of one row.
    """

    __slots__ = ("_core", "_members")

    def __init__(self, core: _core.CsrView, members: tuple[View, ...]) -> None:
        self._core = core
        self._members = members

    @property
    def shape(self) -> tuple[int, int]:
        return self._core.shape()

    @property
    def dtype(self) -> np.dtype[Any]:
        return to_dtype(self._core.dtype())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> CsrView:
        terms = to_terms(key)
        if len(terms) == 2 and (terms[1] is ... or _is_whole_slice(terms[1])):
            del terms[1]
        if len(terms) > 1:
            raise IndexError("only rows can be selected; select columns from what `read` returns")
        return CsrView(self._core.select(terms), self._members)

    def read(self) -> Any:
        """The rows as a `scipy.sparse.csr_array`. Each chunk is decoded once."""
        return self._assemble(read_batch(self._locate()))

    def __reduce__(self) -> tuple[Any, ...]:
        return load_csr, (self._members, self.shape[1], IndexTransform(self._core.transform()))

    def __repr__(self) -> str:
        return f"<ixform.CsrView shape={self.shape} dtype={self.dtype}>"

    def _locate(self) -> tuple[View, ...]:
        """Reads the rows' offsets, and gives views of the result's offsets, indices and values."""
        return tuple(wrap(view) for view in self._core.locate())

    def _assemble(self, arrays: Sequence[NDArray[Any]]) -> Any:
        import scipy.sparse

        offsets, indices, values = arrays
        # SciPy trusts them, and would write outside its arrays.
        self._core.check_columns(indices)
        return scipy.sparse.csr_array((values, indices, offsets), shape=self.shape)


def _is_whole_slice(term: Any) -> bool:
    return isinstance(term, slice) and term == slice(None)


def _open_one(source: Location | Group | CsrView, context: Context | None) -> CsrView:
    if isinstance(source, CsrView):
        return source
    group = source if isinstance(source, Group | View) else open_node(source, context=context)
    if not isinstance(group, Group):
        raise ValueError(f"{group.location} is a dense array, not a sparse matrix")
    core = _core.CsrView.open(group._core)
    return CsrView(core, tuple(group._access.view(member) for member in core.members()))


def open_csr(
    source: Location | Group | Iterable[Location | Group | CsrView],
    *,
    context: Context | None = None,
) -> CsrView:
    """Opens a sparse matrix, in Zarr or HDF5, as a lazy view of its rows. It reads no chunk.

    source: a group with "indptr", "indices" and "data", or an AnnData file, whose "X" is taken. The
        matrices of a list, which may hold views too, are joined along the rows.
    """
    is_one = isinstance(source, str | bytes | os.PathLike | Group | View | CsrView)
    sources: list[Any] = [source] if is_one or not isinstance(source, Iterable) else list(source)
    if len(sources) == 1:
        return _open_one(sources[0], context)
    with ThreadPoolExecutor(FILES_OPENED_AT_ONCE) as pool:
        matrices = list(pool.map(lambda each: _open_one(each, context), sources))
    core = _core.CsrView.concat([matrix._core for matrix in matrices])
    return CsrView(core, tuple(member for matrix in matrices for member in matrix._members))


def load_csr(members: tuple[View, ...], columns: int, transform: IndexTransform) -> CsrView:
    """Stored pickles name this function."""
    cores = [member._core for member in members]
    matrices = [
        _core.CsrView.from_views(cores[i], cores[i + 1], cores[i + 2], columns)
        for i in range(0, len(cores), 3)
    ]
    return CsrView(_core.CsrView.concat(matrices).apply(transform._core), members)
