"""Finds arrays and groups by path or URL."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from . import _core
from ._context import DEFAULT_CONTEXT, Context
from ._view import View, stored_view

Location = str | bytes | os.PathLike[str]
Mode = Literal["r", "r+"]


class Group(Mapping[str, Any]):
    """The arrays and groups in a Zarr or HDF5 group, by name. A key may also be a path."""

    def __init__(self, core: _core.Group, writable: bool, sync: bool, context: Context) -> None:
        self._core = core
        self._options = writable, sync, context

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy of the group's attributes."""
        return dict(json.loads(self._core.metadata())["attributes"])

    def __getitem__(self, name: str) -> View | Any:
        try:
            return _wrap(self._core.open(name), *self._options)
        except FileNotFoundError as error:
            raise KeyError(name) from error

    def __iter__(self) -> Iterator[str]:
        return iter(self._core.members())

    def __len__(self) -> int:
        return len(self._core.members())

    def __reduce__(self) -> tuple[Any, ...]:
        return load_node, (self._core.location(), *self._options)

    def __repr__(self) -> str:
        return f"<ixform.Group of {os.fsdecode(self._core.location())!r}>"


def _wrap(
    core: _core.View | _core.Group, writable: bool, sync: bool, context: Context
) -> View | Group:
    if isinstance(core, _core.Group):
        return Group(core, writable, sync, context)
    return stored_view(core, writable, sync, context)


def load_node(location: bytes, writable: bool, sync: bool, context: Context) -> View | Group:
    """Stored pickles name this function."""
    return _wrap(_core.open(location, context._core, writable, sync), writable, sync, context)


def open(
    path: Location, mode: Mode = "r", sync: bool = True, *, context: Context | None = None
) -> View | Any:
    """Opens an array as a View, or a group as a Group. It reads no chunk.

    path: a directory, "file.h5/group/name", "file.zip/name", or an http, https or s3 URL.
    mode: "r+" to write.
    sync: whether a write to local files is on the disk when it returns. It is atomic either way.
    """
    if mode not in ("r", "r+"):
        raise ValueError(f'the mode is {mode!r}, not "r" or "r+"')
    return load_node(os.fsencode(path), mode == "r+", bool(sync), context or DEFAULT_CONTEXT)
