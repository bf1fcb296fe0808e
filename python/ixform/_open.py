"""Finds arrays and groups by path or URL."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _core
from ._context import Context
from ._group import Group
from ._stores import locate
from ._view import View, stored_view

if TYPE_CHECKING:
    from zarr.abc.store import Store
    from zarr.storage import StorePath

Location: TypeAlias = "str | bytes | os.PathLike[str] | Store | StorePath"
Mode = Literal["r", "r+"]
Missing = Literal["fill", "raise"]


@dataclass(frozen=True)
class Access:
    """How a node was opened, which its members and its pickles share."""

    writable: bool
    sync: bool
    context: Context
    missing_raises: bool = False
    consolidated: bool = False

    def open(self, location: bytes) -> View | Group:
        options = self.writable, self.sync, self.missing_raises, self.consolidated
        return self.node(_core.open(location, self.context._core, *options))

    def node(self, core: _core.View | _core.Group) -> View | Group:
        return self.group(core) if isinstance(core, _core.Group) else self.view(core)

    def view(self, core: _core.View) -> View:
        reopen = load_node, (core.location(), *vars(self).values())
        return stored_view(core, self.writable, self.sync, self.context, reopen=reopen)

    def reduce(self, core: _core.Group) -> tuple[Any, ...]:
        return load_node, (core.location(), *vars(self).values())

    def group(self, core: _core.Group) -> Group:
        return Group(core, self)


def load_node(location: bytes, *access: Any) -> View | Group:
    """Stored pickles name this function."""
    return Access(*access).open(location)


def open(
    path: Location,
    mode: Mode = "r",
    sync: bool = True,
    *,
    context: Context | None = None,
    missing: Missing = "fill",
    consolidated: bool = False,
) -> View | Any:
    """Opens an array as a View, or a group as a Group. It reads no chunk.

    path: a directory, "file.h5/group/name", "file.zip/name", a URL, or a store of zarr-python.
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
    access = Access(mode == "r+", bool(sync), context, missing == "raise", bool(consolidated))
    return access.open(location)
