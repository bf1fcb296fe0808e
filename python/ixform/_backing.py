"""What lies behind one of zarr-python's stores, since many objects may lead to the same keys."""

from __future__ import annotations

import os
import threading
import uuid
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._context import redact_url

if TYPE_CHECKING:
    from zarr.abc.store import Store


@dataclass(frozen=True)
class Backing:
    """lock_name: with a key added, the same for all stores that lead to one object.
    directory: where the objects are files of this machine.
    is_private: no other process sees it.
    is_remote: other machines may write there, and nothing keeps them apart.
    has_secret: its URL has a password or a query.
    """

    lock_name: str
    directory: str | None = None
    is_private: bool = False
    is_remote: bool = False
    is_web: bool = False
    is_icechunk: bool = False
    has_secret: bool = False

    @staticmethod
    def of(store: Store) -> Backing:
        from zarr.storage import FsspecStore, LocalStore, MemoryStore, ObjectStore, WrapperStore

        while isinstance(store, WrapperStore):
            store = store._store
        if isinstance(store, LocalStore):
            return _in_directory(store.root)
        if isinstance(store, MemoryStore):
            objects = store._store_dict
            name = f"{id(objects)}/{getattr(store, 'path', '')}"
            return Backing(name, is_private=isinstance(objects, dict))
        if isinstance(store, FsspecStore):
            return _of_file_system(store.fs, store.path)
        if isinstance(store, ObjectStore):
            return _of_object_store(store.store)
        # Writers that take turns without need lose only time.
        return Backing(type(store).__qualname__, is_icechunk=_is_icechunk(store))


def _in_directory(path: str | os.PathLike[str]) -> Backing:
    return Backing("", directory=os.path.abspath(path))


def _of_file_system(system: Any, path: str) -> Backing:
    protocols = {system.protocol} if isinstance(system.protocol, str) else set(system.protocol)
    if "file" in protocols:
        return _in_directory(path)
    name = f"{min(protocols)}/{path.strip('/')}"
    if "memory" in protocols:
        return Backing(name, is_private=True)
    is_web = bool(protocols & {"http", "https"})
    # Those such as FTP's take the password out of the URL.
    options = getattr(system, "storage_options", {})
    has_secret = redact_url(path) != path or bool(options.get("password"))
    return Backing(name, is_remote=True, is_web=is_web, has_secret=has_secret)


def _of_object_store(store: Any) -> Backing:
    import obstore.store

    if isinstance(store, obstore.store.LocalStore):
        return _in_directory(store.prefix or "/")
    if isinstance(store, obstore.store.MemoryStore):
        return Backing(str(id(store)), is_private=True)
    name = f"obstore/{getattr(store, 'prefix', None) or ''}"
    url = str(getattr(store, "url", ""))
    return Backing(name, is_remote=True, has_secret=redact_url(url) != url)


def _is_icechunk(store: Store) -> bool:
    return any(kind.__module__.partition(".")[0] == "icechunk" for kind in type(store).__mro__)


def _have_same_objects(a: Store, b: Store) -> bool:
    """Stores that compare equal, as two empty ones in memory do, may yet differ."""
    from zarr.storage import MemoryStore, WrapperStore

    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if type(a) is MemoryStore and isinstance(b, MemoryStore):
        return a._store_dict is b._store_dict
    if isinstance(a, WrapperStore) and isinstance(b, WrapperStore):
        # With any state of its own, a wrapper may choose other keys or change the bytes.
        is_plain = set(vars(a)) == set(vars(b)) == {"_store"}
        return is_plain and _have_same_objects(a._store, b._store)
    return _is_icechunk(a) and a == b


class StoreName:
    """The URL of a store, and of all that hold the same objects, for as long as it is kept."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.url = make_url(store)

    @staticmethod
    def of(store: Store) -> StoreName:
        with _naming:
            names = _NAMES.setdefault(type(store), weakref.WeakSet())
            for name in names:
                if _have_same_objects(name.store, store):
                    return name
            names.add(name := StoreName(store))
            return name

    @staticmethod
    def find(url: str) -> StoreName | None:
        with _naming:
            return next((n for names in _NAMES.values() for n in names if n.url == url), None)


def make_url(store: object) -> str:
    return f"store://{type(store).__name__}-{uuid.uuid4().hex[:16]}"


def _free_lock() -> None:
    global _naming
    _naming = threading.RLock()


_NAMES: weakref.WeakKeyDictionary[type, weakref.WeakSet[StoreName]] = weakref.WeakKeyDictionary()
_naming = threading.RLock()
os.register_at_fork(after_in_child=_free_lock)
