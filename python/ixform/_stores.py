"""Lets a MemoryStore, or any of zarr-python's stores, stand where a path or URL does."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _core
from ._backing import Backing, StoreName, make_url
from ._context import DEFAULT_CONTEXT, Context
from ._store_calls import StoreCalls

if TYPE_CHECKING:
    from zarr.abc.store import Store


class MemoryStore:
    """An empty store in memory, which stands where a path does.

    It lives as long as any view of it. `store / "name"` is a place inside it. A pickle, and a
    forked child, get a copy of the contents.
    """

    def __init__(self) -> None:
        self._core = _core.MemoryStore()
        self._url = make_url(self)

    def __truediv__(self, path: str) -> MemoryPath:
        return MemoryPath(self, "") / path

    def __reduce__(self) -> tuple[Any, ...]:
        return load_memory_store, ({key: self._core.get(key) for key in self._keys("")},)

    def __repr__(self) -> str:
        return f"<ixform.MemoryStore at {self._url}>"

    def _keys(self, folder: str) -> Iterator[str]:
        for name in self._core.names(folder):
            yield from self._keys(folder + name) if name.endswith("/") else [folder + name]


class MemoryPath:
    """A place inside a MemoryStore."""

    def __init__(self, store: MemoryStore, path: str) -> None:
        self.store, self.path = store, path

    def __truediv__(self, path: str) -> MemoryPath:
        if not isinstance(path, str):
            raise TypeError(f"a path inside a store is a str, not {type(path).__name__}")
        return MemoryPath(self.store, f"{self.path}/{path}".strip("/"))


def load_memory_store(objects: dict[str, bytes | None]) -> MemoryStore:
    """Stored pickles name this function."""
    store = MemoryStore()
    for key, contents in objects.items():
        if contents is not None:
            store._core.put(key, contents)
    return store


def locate(place: Any, context: Context | None, writable: bool) -> tuple[bytes, Context]:
    """A path, URL, store or place in a store as a location, and a context that can open it."""
    if context is None:
        context = DEFAULT_CONTEXT
    elif not isinstance(context, Context):
        raise TypeError(f"the context is an ixform.Context, not {type(context).__name__}")
    if isinstance(place, str | bytes | os.PathLike):
        return os.fsencode(place), context
    if isinstance(place, MemoryStore):
        place = place / ""
    if isinstance(place, MemoryPath):
        url = place.store._url
        return f"{url}/{place.path}".encode(), StoreContext(context, place.store, url)
    # Whoever has one of its stores has imported zarr.
    if "zarr" in sys.modules:
        from zarr.abc.store import Store
        from zarr.storage import StorePath

        if isinstance(place, StorePath):
            return _locate_in(place.store, place.path, context, writable)
        if isinstance(place, Store):
            return _locate_in(place, "", context, writable)
    raise TypeError(f"a location is a path, a URL or a store, not {type(place).__name__}")


def _locate_in(store: Store, path: str, context: Context, writable: bool) -> tuple[bytes, Context]:
    from zarr.storage import FsspecStore, LocalStore, ObjectStore

    if writable and (store.read_only or not store.supports_writes):
        raise io.UnsupportedOperation(f"the {type(store).__name__} is read-only")
    directory = Backing.of(store).directory
    if directory is not None and type(store) in (LocalStore, FsspecStore, ObjectStore):
        # As a directory it gets versions, and is known to be the same place as its path.
        return os.fsencode(os.path.join(directory, path)), context
    name = StoreName.of(store)
    return f"{name.url}/{path}".encode(), StoreContext(context, store, name.url, name)


class StoreContext(Context):
    """Another context, with its cache and budgets, that also knows one store by a URL."""

    def __init__(
        self, base: Context, store: Store | MemoryStore, url: str, name: StoreName | None = None
    ) -> None:
        """name: keeps the URL for other objects that lead to the same store."""
        self._recipe, self._name = (base, store, url), name
        if isinstance(store, MemoryStore):
            is_copy = url != store._url
        else:
            is_copy = name is None and Backing.of(store).is_private
        if is_copy and base._settings["cache_bytes"]:
            # It has the original's URL, under which the cache holds the original's chunks.
            base = base._without_cache()
        self._settings, self._headers, self._trusted = base._settings, base._headers, base._trusted
        if isinstance(store, MemoryStore):
            self._unowned = _core.with_memory_store(base._unowned, url, store._core)
        else:
            calls = StoreCalls(store, self._settings["sole_writer"])
            self._unowned = _core.with_store(base._unowned, url, calls)

    def __reduce__(self) -> tuple[Any, ...]:
        """Stored pickles name this class."""
        base, store, url = self._recipe
        if not isinstance(store, MemoryStore) and Backing.of(store).has_secret:
            return load_live_store, (base, url)
        return StoreContext, self._recipe


def load_live_store(base: Context, url: str) -> StoreContext:
    """Stored pickles name this function."""
    if (name := StoreName.find(url)) is None:
        raise ValueError(
            "this was pickled without its store, whose URL has a password or a query; open it "
            "again in this process"
        )
    return StoreContext(base, name.store, url, name)
