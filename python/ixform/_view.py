"""Views, and the functions that make them from arrays and constants."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _saved
from ._computed import axis_errors, to_axis
from ._context import Context
from ._dims import Dims
from ._elements import to_dtype, to_elements, to_type_name
from ._in_place import Origin, is_stored_already
from ._indexer_labels import label_selected
from ._keys import NUMPY, OUTER, VECTORIZED, Indexer, Sizes, to_sizes, to_terms
from ._memory import to_core_view
from ._transfers import Transferring
from ._transform import IndexTransform

_new_object = object.__new__


class WritableIndexer(Indexer["View"]):
    def __init__(self, view: View, mode: int) -> None:
        super().__init__(view._select, mode)
        self._view = view

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        if not is_stored_already(values, self._view, key, self._mode):
            self[key].write(values)


class View(Transferring):
    """A lazy selection from an array. Only reading and writing do I/O.

    `[]` gives the shape and values that NumPy would, as another view. A view pickles as the
    locations that it touches and the steps that lead from them.
    """

    __slots__ = ("_origin",)

    _origin: Origin

    def __init__(self, core: _core.View) -> None:
        """Stored pickles call this."""
        self._core = core
        self._dtype = to_dtype(core.dtype())

    def __getitem__(self, key: Any) -> View:
        core: Any = self._core.select_basic(key)
        if core is None:
            return self._select(NUMPY, key)
        # In a loop over rows, a call of __init__ would cost as much as the selection.
        view = _new_object(View)
        view._dtype = self._dtype
        view._core = core
        return view

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        if type(values) is not View or not is_stored_already(values, self, key, NUMPY):
            self[key].write(values)

    @property
    def oindex(self) -> WritableIndexer:
        """Indexing in which each array selects along its own dimension."""
        return WritableIndexer(self, OUTER)

    @property
    def vindex(self) -> WritableIndexer:
        """Indexing in which the arrays broadcast together, and their dimensions come first."""
        return WritableIndexer(self, VECTORIZED)

    def transpose(self, *order: int | str | Iterable[int | str] | None) -> View:
        """Reverses the dimensions, or puts them in the order given by position or label."""
        names: Iterable[Any] = order
        if not order or (len(order) == 1 and order[0] is None):
            names = reversed(range(self.ndim))
        elif len(order) == 1 and isinstance(order[0], Iterable) and not isinstance(order[0], str):
            names = order[0]
        with axis_errors():
            return self._with(self._core.transpose([to_axis(name) for name in names]))

    @property
    def T(self) -> View:
        return self.transpose()

    def apply(self, operations: Dims | IndexTransform) -> View:
        """Applies literal operations, or a transform whose outputs are indices of this view."""
        if isinstance(operations, Dims):
            return self._with(self._core.apply(operations._core))
        if not isinstance(operations, IndexTransform):
            raise TypeError(
                f"apply takes Dims or an IndexTransform, not {type(operations).__name__}"
            )
        return self._with(self._core.apply_transform(operations._core))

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

    def to_dask_array(self) -> Any:
        """Dask calls this where a view meets one of its arrays."""
        return self.to_dask()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a view of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[View]:
        return (self[i] for i in range(len(self)))

    def save(self, path: Any, *, context: Context | None = None) -> None:
        """Saves the view as JSON, which `ixform.open` opens. It holds locations, not their values.

        The file is replaced atomically. It names what it reads by relative paths where it can.
        """
        _saved.save(self._core, path, context)

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self._core,)

    def __dask_tokenize__(self) -> tuple[str, str]:
        return _saved.token(self._core)

    def _select(self, mode: int, key: Any) -> View:
        terms = to_terms(self._match_masks(key))
        view = self._with(self._core.select(mode, terms))
        given = key if isinstance(key, tuple) else (key,)
        if not any(map(_is_lazy, given)):
            return view
        if labels := label_selected(view.labels, mode, given, terms, self.ndim):
            view = view.apply(Dims(*range(view.ndim)).label(labels))
        view._origin = Origin(self, key, mode)
        return view

    def _with(self, core: _core.View) -> View:
        """Another view of the same type."""
        view = _new_object(View)
        view._dtype = self._dtype
        view._core = core
        return view

    def _derive(self, core: _core.View) -> View:
        return View(core)

    def _adopt(self, core: _core.View) -> View:
        """Becomes a view of the stored array as it is after a change of its metadata."""
        self._core = core
        return self


def _is_lazy(term: Any) -> bool:
    return hasattr(term, "__array__") and not isinstance(term, np.ndarray | np.generic)


def from_array(array: ArrayLike) -> View:
    """A view of a NumPy array, through which the array can be written.

    Strings of variable length, numbers in a foreign byte order, and arrays with masked elements,
    which become missing, are copied and read-only. A DataArray keeps its dims, packing and units.
    """
    view = View(to_core_view(array))
    if view.dtype.type is np.void:
        view._dtype = np.asarray(array).dtype
    return view


def full(shape: Sizes, value: ArrayLike, dtype: DTypeLike | None = None) -> View:
    """A read-only view that has one value everywhere, and takes no memory for it."""
    elements = value if dtype is None else to_elements(value, to_dtype(to_type_name(dtype)))
    constant = from_array(elements)
    return constant._with(_core.full(to_sizes(shape), constant._core))
