"""The stores of zarr-python, and those built on it, in place of a path."""

import io
import pickle
import random
import shutil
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
)

import ixform
from chains import assert_same, counting, random_chain

VALUES = counting((20, 300))
LAYOUTS = {
    "raw": {"chunks": (10, 200), "compressors": None},
    "sharded": {"chunks": (5, 100), "shards": (10, 300)},
}


@pytest.fixture(params=["memory", "local", "fsspec", "obstore", "icechunk"])
def store(request, tmp_path):
    if request.param == "icechunk":
        storage = icechunk.local_filesystem_storage(str(tmp_path))
        return icechunk.Repository.create(storage).writable_session("main").store
    return {
        "memory": MemoryStore,
        "local": lambda: LocalStore(tmp_path),
        "fsspec": lambda: FsspecStore.from_url(f"file://{tmp_path}", {"auto_mkdir": True}),
        "obstore": lambda: ObjectStore(obstore.store.LocalStore(tmp_path)),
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


def test_threads_that_write_one_chunk_lose_nothing():
    store = MemoryStore()
    ixform.create(store, 16, "i4", 16)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: ixform.open(store, "r+")[i].write(i), range(16)))
    assert_same(zarr.open_array(store)[:], counting(16))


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
