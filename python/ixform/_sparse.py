"""Sparse matrices that are stored by rows, in AnnData's layout."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core, _saved
from ._context import Context
from ._elements import to_dtype, to_numpy
from ._group import Group
from ._keys import to_terms
from ._stores import locate
from ._transform import IndexTransform
from ._view import View

if TYPE_CHECKING:
    from ._open import Location

# In the order of ColumnJoin.
JOINS = ("same", "inner", "outer")


class CsrView:
    """A lazy selection from a sparse matrix.

    `[rows]` and `[rows, columns]` take a slice, a list in any order, a mask or `ixform.ranges` for
    each, and columns also by name. As in AnnData, two lists give all their pairs, and one index
    keeps its dimension.
    """

    __slots__ = ("_core",)

    def __init__(self, core: _core.CsrView) -> None:
        self._core = core

    @property
    def shape(self) -> tuple[int, int]:
        return self._core.rows(), self._core.columns()

    @property
    def dtype(self) -> np.dtype[Any]:
        return to_dtype(self._core.dtype())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> CsrView:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > 2:
            raise IndexError(f"a matrix has 2 dimensions, but {len(keys)} were indexed")
        rows, columns = (*keys, ..., ...)[:2]
        core = self._core.select(*to_terms((rows,)))
        if columns is ...:
            return CsrView(core)
        if (names := _to_names(columns)) is None:
            return CsrView(core.select_columns(*to_terms((columns,))))
        try:
            return CsrView(core.select_named_columns(names))
        except FileNotFoundError as error:
            raise KeyError(str(error)) from None

    def read(self) -> Any:
        """The selection as a `scipy.sparse.csr_array`."""
        return self._to_scipy(self._to_arrays(self._core.read()))

    def column_names(self) -> list[str]:
        """Reads the names of the selected columns, which are AnnData's `var_names`."""
        return self._core.column_names()

    def obs(self, name: str | None = None, *, codes: bool = False) -> View:
        """A column of AnnData's `obs`, or else the rows' names, as a view that follows the rows.

        A categorical gives its values. What is missing is "" or NaN, so integers that may be
        missing come as float64. With `codes` it gives each row's position, or -1, in the attribute
        "categories", which has those of all the files.
        """
        if not isinstance(name, str | None):
            raise TypeError(f"the name of a column is a str, not {type(name).__name__}")
        try:
            return View(self._core.obs(name or "", bool(codes)))
        except FileNotFoundError as error:
            raise KeyError(str(error)) from None

    def obs_keys(self) -> list[str]:
        """The columns of `obs`, in any of the files."""
        return self._core.list_obs()

    def to_group(self) -> Group:
        """A read-only group in AnnData's layout, with "X", "obs" and "var"."""
        return Group(self._core.to_group())

    def save(self, path: Location, *, context: Context | None = None) -> None:
        """Stores how to make this view, and none of its values, as JSON that `open` reads."""
        _saved.save(self._core.to_group(), path, context)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_group, (self._core.to_group(),)

    def __dask_tokenize__(self) -> Any:
        return _saved.token(self._core.to_group())

    def __repr__(self) -> str:
        return f"<ixform.CsrView shape={self.shape} dtype={self.dtype}>"

    def _locate(self) -> tuple[View, ...]:
        """Reads the rows' offsets, and gives views of their offsets, indices and values."""
        return tuple(View(view) for view in self._core.locate())

    def _assemble(self, arrays: Sequence[NDArray[Any]]) -> Any:
        # This also checks the indices, which SciPy trusts.
        made = self._core.assemble(*arrays)
        return self._to_scipy(arrays if made is None else self._to_arrays(made))

    def _to_arrays(
        self, matrix: tuple[_core.Array, _core.Array, _core.Array, int, str]
    ) -> list[NDArray[Any]]:
        offsets, indices, values, count, index_type = matrix
        return [
            to_numpy(offsets, (len(self) + 1,), to_dtype(index_type)),
            to_numpy(indices, (count,), to_dtype(index_type)),
            to_numpy(values, (count,), self.dtype),
        ]

    def _to_scipy(self, arrays: Sequence[NDArray[Any]]) -> Any:
        import scipy.sparse

        offsets, indices, values = arrays
        return scipy.sparse.csr_array((values, indices, offsets), shape=self.shape)


def _to_names(columns: Any) -> list[str] | None:
    """None unless the columns are given by name."""
    if isinstance(columns, str):
        return [columns]
    if not isinstance(columns, Iterable) or getattr(columns, "ndim", 1) != 1:
        return None
    if not isinstance(next(iter(columns), None), str):
        return None
    names = list(columns)
    if not all(isinstance(name, str) for name in names):
        raise IndexError("columns are selected by names or by positions, not by both at once")
    return names


def open_csr(
    source: Location | Group | Iterable[Location | Group | CsrView],
    *,
    join: Literal["same", "inner", "outer"] = "same",
    context: Context | None = None,
) -> CsrView:
    """Opens a sparse matrix, in Zarr or HDF5, as a lazy view. It reads none of its values.

    source: a group with "indptr", "indices" and "data", or an AnnData file, whose "X" is taken. The
        matrices of a pattern, or of a list that may hold views too, are joined along the rows, with
        their columns matched by name.
    join: for files with different sets of names. "inner" keeps those that all have, and "outer"
        all, with zeros where a file lacks one.
    """
    if join not in JOINS:
        raise ValueError(f'join is {join!r}, not "same", "inner" or "outer"')
    is_one = isinstance(source, str | bytes | os.PathLike | Group | View | CsrView)
    sources: list[Any] = [source] if is_one or not isinstance(source, Iterable) else list(source)
    matrices: list[_core.CsrView] = []
    found = [_find(each, context) for each in sources]
    # Neighbours that share a context are opened side by side.
    for shared, run in itertools.groupby(found, key=lambda each: each[1]):
        items = [item for item, _ in run]
        matrices += items if shared is None else _core.CsrView.open_each(items, shared._core)
    return CsrView(_core.CsrView.concat(matrices, JOINS.index(join)))


def _find(source: Any, context: Context | None) -> tuple[Any, Context | None]:
    """A matrix and None, or a location and the context that opens it."""
    if isinstance(source, View):
        raise ValueError(f"{source.location} is a dense array, not a sparse matrix")
    if isinstance(source, Group):
        source = from_group(source)
    if isinstance(source, CsrView):
        return source._core, None
    return locate(source, context, writable=False)


def from_group(group: Group) -> CsrView:
    return load_group(group._core)


def load_group(core: _core.Group) -> CsrView:
    """Stored pickles name this function."""
    return CsrView(_core.CsrView.open(core))


def load_csr(members: tuple[View, ...], columns: int, transform: IndexTransform) -> CsrView:
    """Stored pickles name this function."""
    cores = [member._core for member in members]
    matrices = [
        _core.CsrView.from_views(cores[i], cores[i + 1], cores[i + 2], columns)
        for i in range(0, len(cores), 3)
    ]
    return CsrView(_core.CsrView.concat(matrices, 0).apply(transform._core))
