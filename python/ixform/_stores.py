"""Lets any of zarr-python's stores stand where a path or URL does."""

from __future__ import annotations

import asyncio
import io
import os
import sys
import uuid
import weakref
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core
from ._context import DEFAULT_CONTEXT, Context

if TYPE_CHECKING:
    from zarr.abc.store import ByteRequest, Store

T = TypeVar("T")

METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")


def locate(place: Any, context: Context | None, writable: bool) -> tuple[bytes, Context]:
    """A path, URL, zarr Store or StorePath as a location, and a context that can open it."""
    context = context or DEFAULT_CONTEXT
    # Whoever has a store has imported zarr.
    if isinstance(place, str | bytes | os.PathLike) or "zarr" not in sys.modules:
        return os.fsencode(place), context

    from zarr.abc.store import Store
    from zarr.storage import LocalStore, StorePath

    store, path = (place.store, place.path) if isinstance(place, StorePath) else (place, "")
    if not isinstance(store, Store):
        raise TypeError(f"a location is a path, a URL or a zarr Store, not {type(place).__name__}")
    if writable and (store.read_only or not store.supports_writes):
        raise io.UnsupportedOperation(f"the {type(store).__name__} is read-only")
    if type(store) is LocalStore:
        # As a directory it gets locks, and is known to be the same place as its path.
        return os.fsencode(store.root / path), context
    url = _url_of(store)
    return f"{url}/{path}".encode(), StoreContext(context, store, url)


class StoreContext(Context):
    """Another context, with its cache and budgets, that also knows one store by a URL."""

    def __init__(self, base: Context, store: Store, url: str) -> None:
        self._settings, self._headers = base._settings, base._headers
        self._core = _core.with_store(base._core, url, _Objects(store))
        self._recipe = base, store, url

    def __reduce__(self) -> tuple[Any, ...]:
        """Stored pickles name this class."""
        return StoreContext, self._recipe


_URLS: dict[int, str] = {}


def _url_of(store: Store) -> str:
    """One for each object. Stores that compare equal, as two empty ones do, may yet differ."""
    if id(store) not in _URLS:
        weakref.finalize(store, _URLS.pop, id(store), None)
    return _URLS.setdefault(id(store), f"store://{type(store).__name__}-{uuid.uuid4().hex[:16]}")


def _wait(work: Coroutine[Any, Any, T]) -> T:
    """On zarr's own loop, to which a store's connections may already be tied."""
    from zarr.core.sync import sync

    return sync(work)


class _Objects:
    """A store as the core calls it: from any thread, and waiting for the result."""

    def __init__(self, store: Store) -> None:
        from zarr.abc.store import Store

        self.store = store
        self.is_writable = not store.read_only and store.supports_writes
        self.is_transactional = type(store).__module__.startswith("icechunk")
        # Without a method of its own, a store reads an object to tell its size.
        self.knows_sizes = type(store).getsize is not Store.getsize

    def open(self, key: str, offset: int, size: int | None) -> tuple[bytes, int] | None:
        """The bytes that will be read first, or more, and the size of the object."""
        return _wait(self._open(key, offset, size))

    def read(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes | None]:
        async def read_all() -> list[bytes | None]:
            return await asyncio.gather(*(self._first(key, *each) for each in ranges))

        return _wait(read_all())

    def recheck(self, key: str, offset: int, size: int) -> tuple[bytes, int] | None:
        """Some bytes and the size, in one round trip."""

        async def both() -> tuple[bytes, int] | None:
            found, total = await asyncio.gather(
                self._first(key, offset, size), self.store.getsize(key)
            )
            return None if found is None else (found, total)

        try:
            return _wait(both())
        except FileNotFoundError:
            return None

    def names(self, folder: str) -> list[str]:
        return _wait(self._names(folder))

    def put(self, key: str, contents: bytes | None) -> None:
        from zarr.core.buffer import default_buffer_prototype

        if contents is None:
            _wait(self.store.delete(key))
        else:
            _wait(self.store.set(key, default_buffer_prototype().buffer.from_bytes(contents)))

    async def _get(self, key: str, request: ByteRequest | None) -> bytes | None:
        from zarr.core.buffer import default_buffer_prototype

        await self.store._ensure_open()
        try:
            found = await self.store.get(key, default_buffer_prototype(), request)
        except Exception as error:
            # Icechunk holds only Zarr's own keys, and says so for any other.
            if self.is_transactional and "invalid zarr key" in str(error):
                return None
            raise
        return None if found is None else found.to_bytes()

    async def _first(self, key: str, offset: int, size: int) -> bytes | None:
        """A range of an object or, if the store refuses that, all of it."""
        try:
            return await self._get(key, _request(offset, size))
        except Exception:
            # Stores differ in what they raise for a range that passes the end of an object.
            return await self._get(key, None)

    async def _is_better_whole(self, key: str, least_size: int) -> bool:
        if not self.knows_sizes or key.rpartition("/")[2] in METADATA:
            return True
        # Icechunk panics at a range that passes the end, and has its sizes at hand.
        if self.is_transactional:
            try:
                return await self.store.getsize(key) <= least_size
            except Exception:
                return True
        return False

    async def _open(self, key: str, offset: int, size: int | None) -> tuple[bytes, int] | None:
        if size is None or await self._is_better_whole(key, max(offset, 0) + size):
            found = await self._get(key, None)
            return None if found is None else (found, len(found))
        found = await self._first(key, offset, size)
        if found is None:
            return None
        is_whole = len(found) > size or (offset <= 0 and len(found) < size)
        return found, len(found) if is_whole else await self.store.getsize(key)

    async def _names(self, folder: str) -> list[str]:
        """With a slash after each folder, which list_dir does not tell from an object."""
        if not self.store.supports_listing:
            raise NotImplementedError("this store cannot list its keys")
        await self.store._ensure_open()
        names = sorted({name.rstrip("/") async for name in self.store.list_dir(folder)} - {""})
        turns = asyncio.Semaphore(32)

        async def marked(name: str) -> str:
            if name in METADATA:
                return name
            async with turns:
                return name if await self._first(folder + name, 0, 1) is not None else f"{name}/"

        return await asyncio.gather(*map(marked, names))


def _request(offset: int, size: int) -> ByteRequest:
    from zarr.abc.store import RangeByteRequest, SuffixByteRequest

    return SuffixByteRequest(-offset) if offset < 0 else RangeByteRequest(offset, offset + size)
