"""Views, and the functions that make them from arrays and from other views."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._computed import axis_errors, to_axis
from ._context import Context
from ._dims import Dims
from ._elements import to_dtype, to_elements, to_type_name
from ._keys import NUMPY, OUTER, VECTORIZED, Indexer, Sizes, to_sizes, to_terms
from ._sources import Call, Source, array_source, describe, remake
from ._transfers import Transferring
from ._transform import IndexTransform

if TYPE_CHECKING:
    from ._open import Group


_new_object = object.__new__


class WritableIndexer(Indexer["View"]):
    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self[key].write(values)


class View(Transferring):
    """A lazy selection from an array. Only reading and writing do I/O.

    `[]` gives the shape and values that NumPy would, as another view. A view pickles as the sources
    that it touches, and its transform.
    """

    __slots__ = ()

    def __init__(self, source: Source, core: _core.View | None = None) -> None:
        self._source = source
        self._core = core or source.core

    def __getitem__(self, key: Any) -> View:
        core = self._core.select_basic(key)
        if core is None:
            return self._select(NUMPY, key)
        # In a loop over rows, a call of __init__ would cost as much as the selection.
        view = _new_object(View)
        view._source = self._source
        view._core = core
        return view

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self[key].write(values)

    @property
    def oindex(self) -> WritableIndexer:
        """Indexing in which each array selects along its own dimension."""
        return WritableIndexer(self._select, OUTER)

    @property
    def vindex(self) -> WritableIndexer:
        """Indexing in which the arrays broadcast together, and their dimensions come first."""
        return WritableIndexer(self._select, VECTORIZED)

    def transpose(self, *order: int | str | Iterable[int | str] | None) -> View:
        """Reverses the dimensions, or puts them in the order given by position or label."""
        names: Iterable[Any] = order
        if not order or (len(order) == 1 and order[0] is None):
            names = reversed(range(self.ndim))
        elif len(order) == 1 and isinstance(order[0], Iterable) and not isinstance(order[0], str):
            names = order[0]
        with axis_errors():
            return View(self._source, self._core.transpose([to_axis(name) for name in names]))

    @property
    def T(self) -> View:
        return self.transpose()

    def apply(self, operations: Dims | IndexTransform) -> View:
        """Applies literal operations, or a transform whose outputs are indices of this view."""
        if isinstance(operations, Dims):
            return View(self._source, self._core.apply(operations._core))
        return View(self._source, self._core.apply_transform(operations._core))

    def to_dask(self, blocks: int | None = None, *, for_writing: bool = False) -> Any:
        """A Dask array of the blocks that `split` gives.

        By default there is one for each core, or more where Dask's chunk size asks for more.
        """
        import dask.array
        from dask.utils import parse_bytes

        if blocks is None:
            wanted = parse_bytes(dask.config.get("array.chunk-size"))
            blocks = max(os.cpu_count() or 1, -(-self.nbytes // wanted))
        return dask.array.from_array(
            self[...],
            chunks=self.split(blocks, for_writing=for_writing),
            name=False,
            asarray=True,
            fancy=False,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a view of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[View]:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> Call:
        if self._source.opener is not None or self._source.values is not None:
            return load_view, (self._source, self.transform)
        return load_described, (describe(self._core), self.dtype, self.transform)

    def _select(self, mode: int, key: Any) -> View:
        return View(self._source, self._core.select(mode, to_terms(key)))

    def _derive(self, core: _core.View) -> View:
        return wrap(core, [self])

    def _adopt(self, core: _core.View) -> View:
        """Becomes a view of the stored array as it is after a change of its metadata."""
        self._core = core
        self._source = Source(core, self.dtype, opener=self._source.opener)
        return self


def wrap(core: _core.View, parents: Sequence[View] = ()) -> View:
    """A view that the core has made from `parents`."""
    for parent in parents:
        if parent._core.address() == core.address():
            return View(parent._source, core)
    keeps_type = bool(parents) and parents[0]._core.dtype() == core.dtype()
    dtype = parents[0].dtype if keeps_type else to_dtype(core.dtype())
    return View(Source(core, dtype, tuple(parent._source for parent in parents)))


def stored_view(
    core: _core.View, writable: bool, sync: bool, context: Context, *, reopen: Call | None = None
) -> View:
    """reopen: how a pickle opens the array again, where the other arguments do not say it all."""
    from ._open import load_node

    opener = reopen or (load_node, (core.location(), writable, sync, context))
    return View(Source(core, to_dtype(core.dtype()), opener=opener))


def from_array(array: ArrayLike) -> View:
    """A view of a NumPy array, through which the array can be written.

    Strings of variable length, and numbers in a foreign byte order, are copied and read-only.
    """
    return View(array_source(array))


def full(shape: Sizes, value: ArrayLike, dtype: DTypeLike | None = None) -> View:
    """A read-only view that has one value everywhere, and takes no memory for it."""
    elements = value if dtype is None else to_elements(value, to_dtype(to_type_name(dtype)))
    constant = from_array(elements)
    return View(Source(_core.full(to_sizes(shape), constant._core), constant.dtype))


def _join(how: str, views: Iterable[Any], axis: int | str) -> View:
    members = []
    for i, view in enumerate(views):
        # NumPy would take a path as an array of one string.
        is_name = isinstance(view, str | bytes) and not isinstance(view, np.generic)
        if is_name or view is None or isinstance(view, os.PathLike | Mapping):
            raise TypeError(f"item {i} is a {type(view).__name__}, not a view or an array")
        members.append(view if isinstance(view, View) else from_array(view))
    with axis_errors():
        core = getattr(_core, how)([member._core for member in members], to_axis(axis))
    return wrap(core, members)


@overload
def concat(views: Iterable[View | NDArray[Any]], axis: int | str = 0) -> View: ...
@overload
def concat(views: Iterable[Group], axis: str) -> Group: ...
def concat(views: Iterable[Any], axis: int | str = 0) -> View | Group:
    """Joins views of one type along a dimension. A selection reaches only those that it touches.

    Of groups, it joins each array that has the label `axis`, and takes the others from the first.
    """
    from ._groups import are_groups, concat_groups

    listed = list(views)
    return concat_groups(listed, axis) if are_groups(listed) else _join("concat", listed, axis)


def stack(views: Iterable[View | NDArray[Any]], axis: int = 0) -> View:
    """Joins views of one type and shape along a new dimension."""
    return _join("stack", views, axis)


def load_source(kind: str, *arguments: Any) -> Source:
    """Stored pickles of format 1 name this function."""
    if kind == "array":
        return array_source(*arguments)
    if kind in ("concat", "stack"):
        return _join(kind, *arguments)._source
    from ._open import load_node

    opened = load_node(*arguments)
    if not isinstance(opened, View):
        raise ValueError(f"{os.fsdecode(arguments[0])} is no longer an array")
    return opened._source


def load_view(source: Source, transform: IndexTransform) -> View:
    """Stored pickles name this function."""
    return View(source, source.core.whole()).apply(transform)


def load_described(entries: list[Any], dtype: np.dtype[Any], transform: IndexTransform) -> View:
    """Stored pickles name this function."""
    return load_view(remake(entries, dtype), transform)
