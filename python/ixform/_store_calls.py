"""One of zarr-python's stores as the core calls it: from any thread, and waiting for the result."""

from __future__ import annotations

import asyncio
import concurrent.futures
import json
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core
from ._backing import Backing

if TYPE_CHECKING:
    from zarr.abc.store import ByteRequest, Store

T = TypeVar("T")

METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")

# What Icechunk raises for a key that can hold nothing.
ICECHUNK_ABSENCES = ("invalid zarr key", "there is not an array at")


def _wait(work: Coroutine[Any, Any, T], may_give_up: bool = True) -> T:
    """On zarr's own loop, to which a store's connections may already be tied."""
    from zarr.core.sync import _get_loop

    loop = _get_loop()
    if asyncio._get_running_loop() is loop:
        work.close()
        raise RuntimeError("a store cannot be used from inside zarr's own event loop")
    future = asyncio.run_coroutine_threadsafe(work, loop)
    while not concurrent.futures.wait([future], timeout=0.05).done:
        if loop.is_closed():
            raise RuntimeError("zarr has closed its event loop")
        if may_give_up and _core.is_interrupted():
            future.cancel()
            raise InterruptedError
    return future.result()


class StoreCalls:
    def __init__(self, store: Store, sole_writer: bool) -> None:
        from zarr.abc.store import Store
        from zarr.storage import MemoryStore

        self.store = store
        self.backing = Backing.of(store)
        self.is_writable = not store.read_only and store.supports_writes
        # A zip file too is seen only once it is closed, and has no way to drop a claim.
        self.is_transactional = self.backing.is_icechunk or (
            self.is_writable and not store.supports_deletes
        )
        self.has_other_writers = self.backing.is_remote and not sole_writer
        # Without a method of its own, a store reads an object to tell its size.
        self.knows_sizes = type(store).getsize is not Store.getsize
        # The store's own dictionary, if no subclass stands in the way.
        self.memory: Any = None
        if type(store) is MemoryStore and self.backing.is_private:
            self.memory = store._store_dict

    def look_up(self, key: str) -> Any:
        """An object that is in `memory`, as an array of bytes that is not a copy."""
        found = self.memory.get(key)
        if found is None:
            return None
        array = found.as_numpy_array()
        return array if array.flags.c_contiguous else array.copy()

    def open(self, key: str, offset: int, size: int | None) -> tuple[bytes, int] | None:
        """The bytes that will be read first, or more, and the size of the object."""
        return _wait(self._open(key, offset, size))

    def read(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes | None]:
        async def read_all() -> list[bytes | None]:
            return await asyncio.gather(*(self._range(key, *each) for each in ranges))

        return _wait(read_all())

    def recheck(self, key: str, offset: int, size: int) -> tuple[bytes, int] | None:
        """Some bytes and the size, in one round trip."""

        async def both() -> tuple[bytes, int] | None:
            found, total = await asyncio.gather(self._range(key, offset, size), self._size(key))
            return None if found is None or total is None else (found, total)

        return _wait(both())

    def names(self, folder: str) -> list[str]:
        """With a slash after each folder."""
        if self.memory is None:
            return _wait(self._names(folder))
        below = (key[len(folder) :] for key in list(self.memory) if key.startswith(folder))
        return sorted({"".join(key.partition("/")[:2]) for key in below} - {"", "/"})

    def put(self, key: str, contents: bytes | None) -> None:
        from zarr.core.buffer import default_buffer_prototype

        value = None if contents is None else default_buffer_prototype().buffer.from_bytes(contents)
        if self.memory is None:
            # A write that was given up might land after the next writer's.
            _wait(self._delete(key) if value is None else self.store.set(key, value), False)
        elif value is None:
            self.memory.pop(key, None)
        else:
            self.memory[key] = value

    async def _delete(self, key: str) -> None:
        if self.store.supports_deletes:
            await self.store.delete(key)
        elif await self._range(key, 0, 1) is not None:
            raise NotImplementedError("this store cannot delete")

    async def _get(self, key: str, request: ByteRequest | None) -> bytes | None:
        from zarr.core.buffer import default_buffer_prototype

        await self.store._ensure_open()
        try:
            found = await self.store.get(key, default_buffer_prototype(), request)
        except Exception as error:
            if self.backing.is_icechunk and any(text in str(error) for text in ICECHUNK_ABSENCES):
                return None
            raise
        return None if found is None else found.to_bytes()

    async def _size(self, key: str) -> int | None:
        try:
            return await self.store.getsize(key)
        except FileNotFoundError:
            # Over HTTP, fsspec says this of any failure. Only `get` tells an absence from an error.
            found = await self._get(key, None)
            return None if found is None else len(found)

    async def _range(self, key: str, offset: int, size: int) -> bytes | None:
        """As much of a range as the object has. A negative offset counts from the end."""
        from zarr.abc.store import RangeByteRequest, SuffixByteRequest

        try:
            if offset < 0:
                return await self._get(key, SuffixByteRequest(-offset))
            return await self._get(key, RangeByteRequest(offset, offset + size))
        except NotImplementedError:
            return await self._get(key, None)
        except Exception:
            # Stores differ in what they raise for a range that passes the end. One that is sure to
            # lie inside fails only for a real cause.
            total = await self._size(key)
        if total is None:
            return None
        start = max(total + offset, 0) if offset < 0 else offset
        stop = min(start + size, total)
        return await self._get(key, RangeByteRequest(start, stop)) if start < stop else b""

    async def _is_better_whole(self, key: str, least_size: int) -> bool:
        if not self.knows_sizes or key.rpartition("/")[2] in METADATA:
            return True
        # Icechunk panics at a range that passes the end, and has its sizes at hand.
        if self.backing.is_icechunk:
            try:
                return await self.store.getsize(key) <= least_size
            except Exception:
                return True
        return False

    async def _open(self, key: str, offset: int, size: int | None) -> tuple[bytes, int] | None:
        if size is None or await self._is_better_whole(key, max(offset, 0) + size):
            found = await self._get(key, None)
            return None if found is None else (found, len(found))
        found = await self._range(key, offset, size)
        if found is None:
            return None
        is_whole = len(found) > size or (offset <= 0 and len(found) < size)
        total = len(found) if is_whole else await self._size(key)
        return None if total is None else (found, total)

    async def _names(self, folder: str) -> list[str]:
        if not self.store.supports_listing:
            raise NotImplementedError("this store cannot list its keys")
        await self.store._ensure_open()
        names = sorted({name.rstrip("/") async for name in self.store.list_dir(folder)} - {""})
        if not await self._may_be_believed(folder, names):
            raise NotImplementedError("this store does not list the keys that it has")
        if self.backing.directory is not None:
            names = [name for name in names if not name.endswith(".lock")]
        turns = asyncio.Semaphore(32)

        # list_dir does not tell a folder from an object.
        async def marked(name: str) -> str:
            if name in METADATA:
                return name
            async with turns:
                return name if await self._range(folder + name, 0, 1) is not None else f"{name}/"

        return await asyncio.gather(*map(marked, names))

    async def _may_be_believed(self, folder: str, names: list[str]) -> bool:
        """A chunk that a listing leaves out would be taken for fill values."""
        if self.backing.is_icechunk or (names and not self.backing.is_web):
            return True
        node, array, group = await asyncio.gather(
            *(self._get(folder + name, None) for name in METADATA[:3])
        )
        if not self.backing.is_web:
            return node is None and array is None and group is None
        # There it is the links of whatever page has this address, which serve only to find members.
        if node is not None:
            return bool(names) and json.loads(node).get("node_type") == "group"
        return bool(names) and group is not None
