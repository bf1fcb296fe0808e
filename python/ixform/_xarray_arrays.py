"""Views as the lazy arrays of xarray."""

from __future__ import annotations

import asyncio
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.coding.strings import create_vlen_dtype
from xarray.core import indexing

from ._view import View


class LazyArray(BackendArray):
    """Stored pickles name this class."""

    def __init__(self, view: View, is_netcdf: bool) -> None:
        self.view = view
        self.shape = view.shape
        # netCDF's strings are text, whichever character set the file declares.
        self.dtype = create_vlen_dtype(str) if is_netcdf and view.dtype.kind in "TO" else view.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        return to_raw(select(self.view, key).read(), self.dtype)

    async def async_getitem(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        values = await asyncio.wrap_future(select(self.view, key).read_async())
        return to_raw(values, self.dtype)


def select(target: View, key: indexing.ExplicitIndexer) -> View:
    vectorized = isinstance(key, indexing.VectorizedIndexer)
    return (target.vindex if vectorized else target.oindex)[key.tuple]


def to_raw(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if not dtype.metadata:
        return values
    strings = values.ravel().tolist()
    if values.dtype.kind == "O":
        strings = [text.decode(errors="surrogateescape") for text in strings]
    return np.array(strings, dtype).reshape(values.shape)
