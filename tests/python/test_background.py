"""A write that was accepted is stored, in its thread's order, or the program hears of it."""

import asyncio
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import zarr

import ixform


def run(folder, program):
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    return done.returncode, done.stderr


@pytest.fixture
def stored(tmp_path):
    return ixform.create(tmp_path / "a", 8, "i4", chunks=2, sync=False)


def test_a_threads_writes_land_in_order_whichever_way_they_go(stored, tmp_path):
    rng, expected = np.random.default_rng(0), np.zeros(8, "i4")
    views = [stored, ixform.open(tmp_path / "a", "r+", sync=False)]
    views.append(ixform.concat([views[0][:3], views[1][3:]]))
    with views[0].writer() as first, views[2].writer() as second:
        for value in range(1, 300):
            key = slice(*sorted(rng.integers(9, size=2)))
            expected[key] = value
            way, view = rng.integers(6), views[rng.integers(3)]
            if way < 3:
                [first, second, view][way][key] = value
            else:
                view[key].write_async(value)
            if value % 20 == 0:
                seen = np.zeros(8, "i4")
                ixform.from_array(seen).write(stored)
                assert seen.tolist() == expected.tolist()


def test_a_dropped_writer_stores_what_it_holds(stored):
    stored.writer()[2] = 5
    assert stored.read().tolist() == [0, 0, 5, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "ending",
    [
        "write()",
        "writer = view.writer(); writer[:7] = 1; view[7].write_async(1)",
        "late.append(write)",
        "w = view.writer(); late.append(lambda: [w.__setitem__(i, 1) for i in range(8)])",
        "threading.Timer(0.2, write).start()",
        "p = multiprocessing.get_context('fork').Process(target=write); p.start(); p.join()",
    ],
)
def test_writes_are_finished_at_exit(stored, tmp_path, ending):
    program = f"""
        import atexit, multiprocessing, threading
        late = []
        atexit.register(lambda: [call() for call in late])
        import ixform
        view = ixform.open("a", "r+")
        def write():
            for i in range(8):
                view[i].write_async(1)
        {ending}
    """
    assert run(tmp_path, program) == (0, "")
    assert stored.read().tolist() == [1] * 8


@pytest.mark.parametrize("imports", ["ixform, zarr", "zarr, ixform"])
def test_writes_to_a_store_in_python_are_finished_at_exit(stored, tmp_path, imports):
    program = f"""
        import {imports}
        view = ixform.open(zarr.storage.WrapperStore(zarr.storage.LocalStore("a")), "r+")
        view[:7].write_async(1)
        writer = view.writer()
        writer[7] = 1
    """
    assert run(tmp_path, program) == (0, "")
    assert stored.read().tolist() == [1] * 8


@pytest.mark.parametrize(
    ("ending", "is_heard"),
    [
        ("view.write_async(1)", False),
        ("kept = view.write_async(1)", False),
        ("view.writer()[0] = 1", False),
        ("kept = view.writer(); kept[0] = 1", False),
        ("sys.exit(in_worker(lambda: view.write_async(1)))", False),
        ("assert view.write_async(1).exception()", True),
    ],
)
def test_a_failure_that_nobody_hears_fails_the_program(stored, tmp_path, ending, is_heard):
    (tmp_path / "a/c").touch()
    program = f"""
        import multiprocessing, sys, ixform
        view = ixform.open("a", "r+")
        def in_worker(work):
            worker = multiprocessing.get_context("fork").Process(target=work)
            worker.start()
            worker.join()
            return worker.exitcode
        {ending}
    """
    status, printed = run(tmp_path, program)
    assert (status, "background write failed" in printed) == (0 if is_heard else 1, not is_heard)


class HeldStore(zarr.storage.MemoryStore):
    """Stores a chunk only once `release` is set."""

    arrived, release = None, None

    async def set(self, key, value, *more):
        if key.startswith("c/"):
            self.arrived.set()
            await asyncio.to_thread(self.release.wait, 30)
        await super().set(key, value)


@pytest.mark.parametrize("wait", ["result", "later write", "close"])
def test_ctrl_c_ends_a_wait_for_a_write_and_the_write_goes_on(ctrl_c, wait):
    store = HeldStore()
    store.arrived, store.release = threading.Event(), threading.Event()
    view = ixform.create(store, 2, "i4")
    writer = view.writer()
    future = None if wait == "close" else view.write_async(1)
    if wait == "close":
        writer[...] = 1
    assert store.arrived.wait(30)
    timer = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        if wait == "result":
            future.result()
        elif wait == "close":
            writer.close()
        else:
            view[...] = 2
    store.release.set()
    writer.close() if future is None else future.result()
    assert view.read().tolist() == [1, 1]


def test_a_writer_stores_what_a_direct_write_does_where_a_join_repeats_an_array(stored):
    with ixform.concat([stored, stored]).writer() as writer:
        writer[[15, 7, 8, 0]] = [1, 2, 3, 4]
    assert stored.read().tolist() == [4, 0, 0, 0, 0, 0, 0, 2]


@pytest.fixture
def steps(tmp_path):
    group = ixform.create_group(tmp_path / "g", sync=False)
    group.create_array("x", 0, "i4", chunks=100, labels=["t"])
    return group


def test_a_threads_appends_land_in_order_whichever_way_they_go(steps):
    with steps.appender("t") as first, steps.appender("t") as second:
        ways = {
            "1": first.append,
            "2": second.append,
            "g": lambda step: steps.append(step, "t"),
            "a": lambda step: steps["x"].append([step["x"]]),
        }
        for value, way in enumerate("1g1a12212g21"):
            ways[way]({"x": value})
    assert steps["x"].read().tolist() == list(range(12))


@pytest.mark.parametrize(
    ("ending", "is_lost"),
    [
        ("p = multiprocessing.get_context('fork').Process(target=add); p.start(); p.join()", False),
        ("import zarr; add(zarr.storage.WrapperStore(zarr.storage.LocalStore('g')))", False),
        (
            "out = ixform.open('g', 'r+').appender('t'); late.append(lambda: out.append({'x': 5}))",
            False,
        ),
        ("add(); shutil.rmtree('g/x')", True),
    ],
)
def test_an_open_appender_is_stored_at_exit_or_fails_the_program(steps, tmp_path, ending, is_lost):
    program = f"""
        import atexit, multiprocessing, shutil
        late = []
        atexit.register(lambda: [call() for call in late])
        import ixform
        def add(place="g"):
            global out
            out = ixform.open(place, "r+").appender("t")
            out.append({{"x": 5}})
        {ending}
    """
    status, errors = run(tmp_path, program)
    assert (status, "write failed" in errors) == (is_lost, is_lost)
    assert is_lost or steps["x"].read().tolist() == [5]
