"""The stores of zarr-python, and those built on it, in place of a path."""

import asyncio
import io
import pickle
import random
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import icechunk
import numpy as np
import obstore
import pytest
import zarr
from zarr.storage import (
    FsspecStore,
    LocalStore,
    MemoryStore,
    ObjectStore,
    StorePath,
    WrapperStore,
    ZipStore,
)

import ixform
from chains import assert_same, counting, random_chain

VALUES = counting((20, 300))
LAYOUTS = {
    "raw": {"chunks": (10, 200), "compressors": None},
    "sharded": {"chunks": (5, 100), "shards": (10, 300)},
}


@pytest.fixture(params=["memory", "local", "fsspec", "obstore", "wrapped", "icechunk"])
def store(request, tmp_path):
    if request.param == "icechunk":
        storage = icechunk.local_filesystem_storage(str(tmp_path))
        return icechunk.Repository.create(storage).writable_session("main").store
    return {
        "memory": MemoryStore,
        "local": lambda: LocalStore(tmp_path),
        "fsspec": lambda: FsspecStore.from_url(f"memory://{tmp_path}"),
        "obstore": lambda: ObjectStore(obstore.store.MemoryStore()),
        "wrapped": lambda: WrapperStore(LocalStore(tmp_path)),
    }[request.param]()


def fill(store):
    group = zarr.create_group(store, attributes={"title": "test"})
    for name, layout in LAYOUTS.items():
        group.create_array(name, data=VALUES, **layout)


def test_reads_what_zarr_wrote(store, capfd):
    fill(store)
    group = ixform.open(store)
    assert (list(group), group.attributes) == (list(LAYOUTS), {"title": "test"})
    assert "missing" not in group
    for name in LAYOUTS:
        whole = ixform.open(StorePath(store, name))
        for seed in range(5):
            view, expected = random_chain(random.Random(seed), whole, VALUES)
            assert_same(view.read(), expected)
    assert "panicked" not in capfd.readouterr().err


def test_zarr_reads_what_is_created_copied_and_overwritten(store):
    zarr.create_group(store)
    place = StorePath(store, "made")
    ixform.create(place, 6, "i4", 2)[1:] = 5
    assert zarr.open_array(place)[:].tolist() == [0, 5, 5, 5, 5, 5]
    with pytest.raises(FileExistsError):
        ixform.create(place, 6, "i4", 2)
    ixform.create(place, 6, "i4", 2, overwrite=True)
    assert not zarr.open_array(place)[:].any()
    ixform.copy(ixform.from_array(VALUES), StorePath(store, "copied"), chunks=(10, 100))
    assert_same(zarr.open_array(store, path="copied")[:], VALUES)


class Slow(WrapperStore):
    async def set(self, key, value):
        await asyncio.sleep(0.005)
        await super().set(key, value)


@pytest.mark.parametrize("kind", ["memory", "icechunk", "directory"])
def test_writers_of_one_chunk_lose_nothing_through_whichever_objects(kind, tmp_path):
    session = icechunk.Repository.create(icechunk.in_memory_storage()).writable_session("main")
    objects = {}
    make = {
        "memory": lambda: MemoryStore(objects),
        "icechunk": lambda: session.store,
        "directory": lambda: LocalStore(tmp_path),
    }[kind]
    ixform.create(make(), 16, "i4", 16)

    def write(i):
        ixform.open(Slow(make()) if i % 2 else make(), "r+")[i].write(i)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
        assert_same(zarr.open_array(make())[:], counting(16))
        list(pool.map(lambda i: ixform.open(Slow(make()), "r+").append([i]), range(4)))
    assert sorted(zarr.open_array(make())[16:]) == [0, 1, 2, 3]


def test_icechunk_is_known_in_a_wrapper_and_lists_a_member_named_c():
    session = icechunk.Repository.create(icechunk.in_memory_storage()).writable_session("main")
    group = ixform.create_group(WrapperStore(session.store))
    group.create_array("c", 4, "i4", chunks=2)[:] = 3
    assert list(ixform.open(session.store)) == ["c"]
    assert zarr.open_group(session.store)["c"][:].tolist() == [3] * 4


def test_a_zip_store_takes_a_copy_with_each_entry_once(tmp_path):
    source = ixform.create_group(ixform.MemoryStore())
    source.create_array("a", 6, "i4", chunks=2)[2:] = 1
    with ZipStore(tmp_path / "a.zip", mode="w") as store:
        ixform.copy(source, store)
    names = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert sorted(names) == ["a/c/1", "a/c/2", "a/zarr.json", "zarr.json"]
    assert ixform.open(tmp_path / "a.zip/a").read().tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("page", [None, b'<a href="about.html">about</a>'])
def test_a_web_page_is_not_taken_for_a_list_of_chunks(tmp_path, http, page):
    ixform.create(tmp_path / "a", 300, "i4", 1, sync=False).write(7)
    http.intercept = lambda h: page and h.key.rstrip("/") == "a" and not h.reply(200, page)
    source = ixform.open(FsspecStore.from_url(f"{http.url}/a", read_only=True))
    assert ixform.copy(source, ixform.MemoryStore(), chunks=300).read().tolist() == [7] * 300


def test_a_group_that_cannot_be_listed_does_not_seem_empty(tmp_path, http):
    fill(tmp_path / "g")
    with pytest.raises(Exception, match="does not list"):
        list(ixform.open(FsspecStore.from_url(f"{http.url}/g", read_only=True)))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("status", [403, 503])
def test_what_fsspec_cannot_fetch_is_an_error_and_not_fill_values(tmp_path, http, layout, status):
    zarr.create_array(tmp_path / "a", data=VALUES, **LAYOUTS[layout])
    view = ixform.open(FsspecStore.from_url(f"{http.url}/a", read_only=True))

    def refuse(handler):
        if "/c/" in handler.path:
            handler.reply(status)
        return "/c/" in handler.path

    http.intercept = refuse
    with pytest.raises(OSError, match=str(status)):
        view[3, :5].read()


def test_a_size_that_cannot_be_had_does_not_make_an_object_absent():
    class Sizeless(MemoryStore):
        async def getsize(self, key):
            raise FileNotFoundError(key)

    objects = {}
    zarr.create_array(objects, data=VALUES, **LAYOUTS["sharded"])
    assert_same(ixform.open(Sizeless(objects))[3, :5].read(), VALUES[3, :5])


def test_a_failed_range_is_asked_for_again_and_not_the_whole_object():
    requests = []

    class Flaky(MemoryStore):
        async def getsize(self, key):
            return len(self._store_dict[key])

        async def get(self, key, prototype=None, byte_range=None):
            if key == "c/0":
                requests.append(byte_range)
                if len(requests) == 1:
                    raise TimeoutError
            return await super().get(key, prototype, byte_range)

    objects = {}
    ixform.create(MemoryStore(objects), 1 << 20, "u1", 1 << 12, 1 << 20, codecs=[]).write(1)
    assert ixform.open(Flaky(objects))[:2].read().tolist() == [1, 1]
    assert len(requests) > 1 and None not in requests


def test_a_store_in_memory_needs_no_event_loop(monkeypatch):
    store = MemoryStore()
    fill(store)
    monkeypatch.setattr(asyncio, "run_coroutine_threadsafe", None)
    group = ixform.open(store, "r+")
    group["sharded"][0, 0] = VALUES[0, 0]
    for name in group:
        assert_same(group[name][::3, 5:].read(), VALUES[::3, 5:])


@pytest.mark.parametrize("kind", ["ixform", "zarr"])
def test_a_pickled_store_in_memory_is_a_copy_that_shares_no_cached_chunk(kind):
    place = ixform.MemoryStore() / "a/b" if kind == "ixform" else StorePath(MemoryStore(), "a/b")
    view = ixform.create(place, 4, "i4", context=ixform.Context(cache_bytes=1 << 20))
    view[:] = 1
    copied = pickle.loads(pickle.dumps(view))
    view[:] = 2
    assert (view[0].read(), copied[0].read(), ixform.open(place)[0].read()) == (2, 1, 2)


def test_two_memory_stores_are_two_places_that_hold_groups():
    one, other = ixform.MemoryStore(), ixform.MemoryStore()
    ixform.create_group(one).create_array("t", 2, "i4").append([5])
    ixform.copy(ixform.open(one), other)["t"][0] = 9
    assert ixform.open(one / "t").read().tolist() == [0, 0, 5]
    assert ixform.open(other / "t").read().tolist() == [9, 0, 5]
    with pytest.raises(FileNotFoundError):
        ixform.open(ixform.MemoryStore())


def test_views_that_are_unpickled_one_by_one_share_their_context(tmp_path):
    ixform.create(tmp_path, 10, "i4").write(1)
    view = ixform.open(tmp_path, context=ixform.Context(cache_bytes=1 << 20))
    program = """import pickle, sys, ixform
parts = [pickle.loads(each) for each in pickle.load(sys.stdin.buffer)]
with ixform.ReadStats() as stats:
    [part.read() for part in parts]
print(stats.chunks_decoded)"""
    saved = pickle.dumps([pickle.dumps(view[i]) for i in range(3)])
    assert subprocess.check_output([sys.executable, "-c", program], input=saved) == b"1\n"


def test_each_icechunk_snapshot_keeps_its_values_in_one_cache(tmp_path):
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage(str(tmp_path)))
    snapshots = []
    for value in 1, 2:
        session = repository.writable_session("main")
        ixform.create(session.store, 4, "i4", overwrite=True).write(value)
        snapshots.append(session.commit(f"Write {value}"))
    context = ixform.Context(cache_bytes=1 << 20)
    stores = [repository.readonly_session(snapshot_id=each).store for each in snapshots]
    views = [ixform.open(store, context=context) for store in stores]
    assert [view[0].read() for view in views] == [1, 2]
    assert [view[0].read() for view in pickle.loads(pickle.dumps(views))] == [1, 2]
    with pytest.raises(io.UnsupportedOperation, match="read-only"):
        ixform.open(stores[0], "r+")


@pytest.fixture
def served(http):
    client = obstore.store.HTTPStore.from_url(http.url, client_options={"allow_http": True})
    return ObjectStore(client, read_only=True)


def test_obstore_fetches_only_the_ranges_that_are_needed(tmp_path, http, served):
    values = np.arange(1 << 20, dtype="i4")
    ixform.create(tmp_path / "a", values.shape, "i4", 1 << 14, 1 << 20, codecs=[]).write(values)
    view = pickle.loads(pickle.dumps(ixform.open(StorePath(served, "a"))))
    assert_same(view[500_000:500_010].read(), values[500_000:500_010])
    assert sum(http.bytes_sent) < values.nbytes / 100


def test_a_shard_that_changes_after_its_index_is_read_again(tmp_path, http, served):
    stored = ixform.create(tmp_path / "a", 12, "i4", 4, 12, codecs=[])
    stored[:4] = 1

    def intercept(handler):
        if len(http.keys("/c/")) == 3:
            stored[...] = [0] * 4 + [2] * 4 + [0] * 4

    http.intercept = intercept
    assert ixform.open(StorePath(served, "a"))[:8].read().tolist() == [0] * 4 + [2] * 4


def test_a_file_opens_inside_a_store(tmp_path, served):
    fill(tmp_path / "data")
    shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    assert_same(ixform.open(StorePath(served, "data.zip/sharded")).read(), VALUES)


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(PermissionError("no entry"), PermissionError), (RuntimeError("no entry"), OSError)],
)
def test_a_failing_store_gives_an_error_and_not_fill_values(raised, seen):
    class Failing(WrapperStore):
        async def get(self, key, prototype, byte_range=None):
            if "/c/" in key:
                raise raised
            return await super().get(key, prototype, byte_range)

    inner = MemoryStore()
    fill(inner)
    with pytest.raises(seen, match=r"raw/c/0/0: .*no entry"):
        ixform.open(Failing(inner))["raw"][0, 0].read()


def test_the_error_of_a_store_shows_no_secret():
    class Failing(MemoryStore):
        async def get(self, key, prototype=None, byte_range=None):
            raise ConnectionError("403, url='https://me:hidden@host/a?signature=hidden'")

    with pytest.raises(OSError, match="host/a") as raised:
        ixform.open(Failing())
    assert "hidden" not in str(raised.value)


def stalled_write(store, meanwhile):
    """Calls `meanwhile` while the chunk of a write is on its way, and gives the write's future."""
    stalled, resumed = threading.Event(), threading.Event()

    class Stalling(WrapperStore):
        async def set(self, key, value):
            stalled.set()
            await asyncio.to_thread(resumed.wait)
            await self._store.set(key, value)

    with ThreadPoolExecutor() as pool:
        write = pool.submit(ixform.open(Stalling(store), "r+").write, 7)
        try:
            assert stalled.wait(60)
            meanwhile()
        finally:
            resumed.set()
    return write


def test_a_stalled_write_leaves_nothing_in_the_array_that_replaces_its(store):
    ixform.create(store, 2, "i4")
    write = stalled_write(store, lambda: ixform.create(store, 2, "f4", overwrite=True))
    with pytest.raises(OSError, match="replaced"):
        write.result()
    assert ixform.open(store).read().tolist() == [0, 0]


def test_a_stalled_write_leaves_nothing_in_an_array_that_is_removed_and_made_again(tmp_path):
    def make_again():
        (tmp_path / "zarr.json").unlink()
        zarr.create_array(tmp_path, shape=2, dtype="f4")

    ixform.create(tmp_path, 2, "i4")
    assert isinstance(stalled_write(LocalStore(tmp_path), make_again).exception(), OSError)
    assert ixform.open(tmp_path).read().tolist() == [0, 0]


def test_an_attribute_that_zarr_python_sets_meanwhile_costs_no_chunk(tmp_path):
    for _ in range(2):
        ixform.create(tmp_path, 2, "i4", overwrite=True)[:] = 1
    stalled_write(LocalStore(tmp_path), lambda: zarr.open_array(tmp_path).attrs.update(a=1))
    assert ixform.open(tmp_path).read().tolist() == [7, 7]
