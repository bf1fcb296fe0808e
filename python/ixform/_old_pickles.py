"""Loads the pickles of earlier releases, and gives the loaders the names that those pickles use."""

from __future__ import annotations

import asyncio
import functools
import os
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._context import Context
from ._elements import to_dtype
from ._group import Group, join_groups
from ._joins import concat, stack
from ._mfdataset import open_mfdataset
from ._open import open
from ._saved import digest
from ._transform import IndexTransform
from ._view import View, from_array


def load_node(
    location: bytes,
    writable: bool,
    sync: bool,
    context: Context,
    missing_raises: bool = False,
    consolidated: bool = False,
) -> View | Group:
    return open(
        location,
        "r+" if writable else "r",
        sync,
        context=context,
        missing="raise" if missing_raises else "fill",
        consolidated=consolidated,
    )


def _to_array(node: View | Group) -> View:
    if isinstance(node, Group):
        raise ValueError(f"{os.fsdecode(node._core.location())} is no longer an array")
    return node


def load_source(kind: str, *arguments: Any) -> View:
    if kind == "array":
        return from_array(*arguments)
    if kind == "concat":
        return _to_array(concat(*arguments))
    return stack(*arguments) if kind == "stack" else _to_array(load_node(*arguments))


def load_stored(opener: tuple[Any, Sequence[Any]], identity: bytes, type_name: str) -> View:
    function, arguments = opener
    view = _to_array(function(*arguments))
    if digest(view._core.identity()) != identity.hex():
        raise ValueError(
            f"{view.location} may not be the array that was pickled: that one was opened with "
            "another query, endpoint or credentials, which a pickle does not hold"
        )
    if view._core.dtype() != type_name:
        raise ValueError(
            f"{view.location} was {to_dtype(type_name)} when pickled, and is {view.dtype}"
        )
    return view


def load_view(source: View, transform: IndexTransform) -> View:
    return source.apply(transform)


def load_described(entries: list[Any], _: np.dtype[Any], transform: IndexTransform) -> View:
    """An entry is a view, or a kind, its arguments, and earlier entries with transforms."""
    made: list[View] = []
    for entry in entries:
        if not isinstance(entry, View):
            kind, arguments, below = entry
            entry = _remake(kind, arguments, [made[number].apply(t) for number, t in below])
        made.append(entry)
    return made[-1].apply(transform)


def _remake(kind: str, arguments: str, members: list[View]) -> View:
    return View(_core.remake(kind, arguments, [member._core for member in members]))


class _Fields(types.SimpleNamespace):
    """Stands for a dataclass of which only the fields are needed."""


@functools.cache
def _find_joined_array(name: str) -> type:
    """The lazy variable of `open_mfdataset`. xarray is imported only if a pickle has one."""
    if name != "_JoinedArray":
        raise AttributeError(name)
    from xarray.backends import BackendArray
    from xarray.core.indexing import VectorizedIndexer

    class JoinedArray(BackendArray):
        __module__, __qualname__ = f"{__package__}._xarray_joined", name
        member: _Fields
        shape: tuple[int, ...]
        dtype: np.dtype[Any]

        @functools.cached_property
        def joined(self) -> Any:
            member, files = self.member, self.member.files
            label = "(file)" if member.axis is None else member.labels[member.axis]
            options = {"group": files.group, "context": files.context, **files.decoding}
            variable = open_mfdataset(files.places, label, **options)[member.name].variable
            if variable.shape != self.shape:
                raise ValueError(f"{member.name!r} had the shape {self.shape} when pickled")
            return variable

        def __getitem__(self, key: Any) -> Any:
            terms = key.tuple
            if isinstance(key, VectorizedIndexer):
                # xarray pairs arrays that have the same dimensions.
                arrays = np.broadcast_arrays(*terms)
                dimensions = [f"({d})" for d in range(arrays[0].ndim)]
                terms = tuple(type(self.joined)(dimensions, array) for array in arrays)
            return np.asarray(self.joined[terms].values, self.dtype)

        async def async_getitem(self, key: Any) -> Any:
            return await asyncio.to_thread(self.__getitem__, key)

    return JoinedArray


def _publish(module_name: str, **loaders: Any) -> None:
    name = f"{__package__}.{module_name}"
    vars(sys.modules.setdefault(name, types.ModuleType(name))).update(loaders)


_publish("_open", load_node=load_node)
_publish("_view", load_source=load_source, load_view=load_view, load_described=load_described)
_publish("_sources", array_source=from_array, load_stored=load_stored)
_publish("_groups", decode_group=Group.decode_cf, concat_groups=join_groups)
_publish("_xarray_joined", _Files=_Fields, _Member=_Fields, __getattr__=_find_joined_array)
