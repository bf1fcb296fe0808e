"""Futures, prefetching and statistics, also when cancelled, interrupted, forked and at exit."""

import asyncio
import collections
import concurrent.futures
import itertools
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import zarr

import ixform

VALUES = np.arange(64 * 100, dtype="i4").reshape(64, 100)


@pytest.fixture
def stored(tmp_path):
    view = ixform.create(tmp_path / "a", VALUES.shape, "i4", chunks=(4, 100), sync=False)
    view[...] = VALUES
    return view


@pytest.fixture
def held(stored, http):
    """A remote view whose chunks arrive only once `release` is set."""
    view = ixform.open(f"{http.url}/a")
    arrived, release = threading.Event(), threading.Event()
    http.intercept = lambda handler: (arrived.set(), release.wait(20), False)[-1]
    yield view, arrived, release
    release.set()


def run(folder, program):
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_futures_work_with_the_standard_library(stored):
    async def gather():
        return await asyncio.gather(*(asyncio.wrap_future(row.read_async()) for row in stored))

    np.testing.assert_array_equal(asyncio.run(gather()), VALUES)
    futures = [stored[i].write_async(-i) for i in range(64)]
    assert not concurrent.futures.wait(futures, timeout=30).not_done
    np.testing.assert_array_equal(stored[:, 5].read(), -np.arange(64))


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_a_read_fills_the_callers_buffer(stored, dtype):
    out = np.zeros((100, 64), dtype).T
    assert stored.read_async(out=out).result() is out
    np.testing.assert_array_equal(out, VALUES)
    with pytest.raises(ValueError, match="shape"):
        stored[1:].read_async(out=out)
    with pytest.raises(TypeError, match="int32"):
        stored.read_async(out=np.zeros((64, 100)))


def test_strings_go_through_futures_and_prefetch(tmp_path):
    view = ixform.create(tmp_path / "s", (3,), "string", chunks=(2,))
    view.write_async(["a", "bc", "déf"]).result()
    assert view.read_async().result().tolist() == ["a", "bc", "déf"]
    assert [part.tolist() for part in ixform.prefetch([view[1:], view[:0]])] == [["bc", "déf"], []]


def test_an_error_arrives_through_the_future(stored, tmp_path):
    (tmp_path / "a/c/1/0").write_bytes(b"damaged")
    assert isinstance(stored.read_async().exception(), OSError)
    assert isinstance(ixform.open(tmp_path / "a").write_async(1).exception(), ValueError)


def test_a_cancelled_read_leaves_the_buffer_alone(held):
    view, arrived, release = held
    out = np.full(VALUES.shape, -1, "i4")
    future = view.read_async(out=out)
    assert arrived.wait(20)
    assert future.cancel()
    assert future.cancelled()
    assert not concurrent.futures.wait([future], timeout=20).not_done
    release.set()
    np.testing.assert_array_equal(view.read(), VALUES)
    assert (out == -1).all()


def test_prefetch_keeps_the_form_and_order_of_items(stored):
    Pair = collections.namedtuple("Pair", "first rest")
    items = [stored[3], (stored[1, 2], {"t": stored.T}), Pair(stored[0], [stored[[5, 2]]]), ()]
    row, (point, named), pair, nothing = ixform.prefetch(items)
    np.testing.assert_array_equal(row, VALUES[3], strict=True)
    np.testing.assert_array_equal(named["t"], VALUES.T, strict=True)
    np.testing.assert_array_equal(pair.rest[0], VALUES[[5, 2]], strict=True)
    assert (point, nothing) == (102, ())
    assert named["t"].ctypes.data % 64 == 0
    assert np.shares_memory(np.from_dlpack(row), row)


@pytest.mark.parametrize("memory", [0, 3000, 1 << 20])
def test_prefetch_gives_numpys_values_for_any_view(stored, memory):
    rng = np.random.default_rng(memory)
    joined = ixform.concat([stored[40:], ixform.from_array(VALUES[:8]), stored[8:40]])
    views = [(stored, VALUES), (joined, np.roll(VALUES, 24, axis=0))]
    keys = [rng.integers(64, size=rng.integers(9)) for _ in range(60)]
    items = [(views[i % 2][0][key], views[i % 2][1][key]) for i, key in enumerate(keys)]
    results = ixform.prefetch((view for view, _ in items), memory)
    for result, (_, expected) in zip(results, items, strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_prefetch_converts_on_the_way_and_blames_the_right_item(stored):
    np.testing.assert_array_equal(list(ixform.prefetch(stored.rescale(0.5))), VALUES * 0.5)
    floats = ixform.from_array([1.0, 2.0, np.nan]).astype("i4")
    results = ixform.prefetch([floats[0], stored[1, 1], floats[2]])
    assert (next(results), next(results)) == (1, 101)
    with pytest.raises(ValueError, match=r"(?i)nan"):
        next(results)


def test_prefetch_takes_from_an_endless_iterable_only_what_fits(stored):
    counter = itertools.count()
    rows = ixform.prefetch((stored[i % 64] for i in counter), memory=10 * 400)
    np.testing.assert_array_equal(list(itertools.islice(rows, 64)), VALUES)
    assert 64 + 4 <= next(counter) <= 64 + 10


def test_prefetch_raises_each_error_in_its_turn(stored, tmp_path):
    (tmp_path / "a/c/2/0").write_bytes(b"damaged")
    for items, error in [
        (stored, OSError),
        ((stored[i if i < 8 else 99] for i in range(20)), IndexError),
        ([*stored[:8], object()], TypeError),
    ]:
        rows = []
        with pytest.raises(error):
            rows.extend(ixform.prefetch(items))
        np.testing.assert_array_equal(rows, VALUES[:8])


def test_ctrl_c_ends_a_wait_in_prefetch(held, ctrl_c):
    view, arrived, _ = held
    main = threading.get_ident()
    threading.Thread(
        target=lambda: arrived.wait(20) and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt):
        next(ixform.prefetch(view))


def test_statistics_count_requests_bytes_chunks_and_hits(stored, http, tmp_path):
    view = ixform.open(f"{http.url}/a", context=ixform.Context(cache_bytes=1 << 20))
    with ixform.ReadStats() as stats:
        view[:8].read()
        view[4:12].read_async().result()
    size = sum((tmp_path / f"a/c/{i}/0").stat().st_size for i in range(3))
    assert (stats.chunks_decoded, stats.cache_hits) == (3, 1)
    # Each of the two reads also asks whether the metadata has changed.
    assert stats.requests == 3 + 2
    assert stats.bytes_fetched == size + 2 * (tmp_path / "a/zarr.json").stat().st_size


def test_a_forked_child_goes_on_prefetching_and_its_futures_end(stored, tmp_path):
    program = """
        import os, signal, ixform
        view = ixform.open("a")
        rows = ixform.prefetch((view[i % 64] for i in range(3000)), memory=200_000)
        next(rows)
        futures = [view.read_async() for _ in range(200)]
        child = os.fork()
        signal.alarm(30)
        assert [int(row[0]) for row in rows] == [i % 64 * 100 for i in range(1, 3000)]
        assert all(f.exception() is None or not child for f in futures)
        assert view[1, 1].read_async().result() == 101
        assert not child or os.waitpid(child, 0)[1] == 0
    """
    run(tmp_path, program)


@pytest.mark.parametrize(
    "step", ["view.read()", "view.read_async().result()", "list(ixform.prefetch(view))"]
)
def test_a_daemon_thread_may_be_reading_at_exit(stored, tmp_path, step):
    program = f"""
        import threading, ixform
        view, busy = ixform.open("a"), threading.Event()
        def read():
            while True:
                {step}
                busy.set()
        for _ in range(3):
            threading.Thread(target=read, daemon=True).start()
        busy.wait()
    """
    run(tmp_path, program)


def test_dropped_writes_finish_before_exit(stored, tmp_path):
    program = """
        import ixform
        view = ixform.open("a", mode="r+", sync=False)
        unfinished = ixform.prefetch(view)
        next(unfinished)
        for i in range(64):
            view[i].write_async(i)
    """
    run(tmp_path, program)
    np.testing.assert_array_equal(stored[:, 7].read(), np.arange(64))


def test_prefetch_passes_on_what_is_not_a_view(stored):
    label = np.zeros(1, "i4")

    def items():
        for i in range(3):
            label[0] = i
            yield {"x": stored[i, 0], "y": label, "name": f"row {i}"}

    got = [(item["x"], item["y"].tolist(), item["name"]) for item in ixform.prefetch(items())]
    assert got == [(100 * i, [i], f"row {i}") for i in range(3)]


def test_blocks_and_prefetch_count_the_length_of_text(tmp_path):
    view = ixform.create(tmp_path, 200, str, chunks=2, sync=False)
    view[...] = "x" * 1000
    assert {len(block) for _, block in view.blocks(21_000)} == {20}
    counter = itertools.count()
    rows = ixform.prefetch((view[i % 200] for i in counter), memory=10_000)
    assert len(list(itertools.islice(rows, 50))) == 50
    assert 50 < next(counter) <= 50 + 11


@pytest.mark.parametrize("step", ["read", "mean", "write"])
def test_progress_is_reported_on_the_way(step):
    reports, has_reported = [], threading.Event()

    class Slow(zarr.storage.MemoryStore):
        async def pause(self, key):
            await asyncio.sleep(0.03 if key.startswith("c/") and not has_reported.is_set() else 0)

        async def get(self, key, *arguments, **options):
            await self.pause(key)
            return await super().get(key, *arguments, **options)

        async def set(self, key, value, *more):
            await self.pause(key)
            await super().set(key, value)

    def note(done, total):
        reports.append((done, total))
        if 0 < done < total:
            has_reported.set()

    view = ixform.create(
        Slow(), VALUES.shape, "i4", (1, 100), context=ixform.Context(bytes_in_flight=1)
    )
    if step == "write":
        view.write(VALUES, progress=note)
    else:
        (view if step == "read" else view.mean()).read(progress=note)
    assert has_reported.is_set() and reports == sorted(reports)
    assert (reports[0], reports[-1]) == ((0, VALUES.nbytes), (VALUES.nbytes, VALUES.nbytes))


def test_progress_shows_a_bar_and_its_errors_end_the_read(stored, capsys):
    np.testing.assert_array_equal(stored.read(progress=True), VALUES)
    assert "100%" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        stored.read(progress=lambda done, total: 1 / done)
    with pytest.raises(TypeError, match="progress must be"):
        stored.read(progress="yes")
