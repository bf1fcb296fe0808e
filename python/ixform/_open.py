"""Finds arrays and groups by path or URL."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _core
from ._context import Context
from ._group import Group
from ._sparse import load_group
from ._stores import MemoryPath, MemoryStore, locate
from ._view import View

if TYPE_CHECKING:
    from zarr.abc.store import Store
    from zarr.storage import StorePath

Location: TypeAlias = (
    "str | bytes | os.PathLike[str] | MemoryStore | MemoryPath | Store | StorePath"
)
Mode = Literal["r", "r+"]
Missing = Literal["fill", "raise"]


def open(
    path: Location,
    mode: Mode = "r",
    sync: bool = True,
    *,
    context: Context | None = None,
    missing: Missing = "fill",
    consolidated: bool = False,
) -> View | Any:
    """Opens an array as a View, a group as a Group, or a saved view as what was saved.

    It reads no chunk.

    path: a directory, "file.h5/group/name", "file.zip/name", a saved view, a URL, or a store.
    mode: "r+" to write.
    sync: whether a write to local files is on the disk when it returns. It is atomic either way.
    missing: "raise" makes it an error to read a chunk that is not stored.
    consolidated: whether a Zarr group that is opened for reading takes its members from its
        consolidated metadata, where it has some.
    """
    if mode not in ("r", "r+"):
        raise ValueError(f'the mode is {mode!r}, not "r" or "r+"')
    if missing not in ("fill", "raise"):
        raise ValueError(f'missing is {missing!r}, not "fill" or "raise"')
    location, context = locate(path, context, writable=mode == "r+")
    options = mode == "r+", bool(sync), missing == "raise", bool(consolidated)
    core = _core.open(location, context._core, *options)
    if isinstance(core, _core.View):
        return View(core)
    return load_group(core) if json.loads(core.metadata())["format"] == "csr" else Group(core)
