"""Forks, workers, signals, and writers that die."""

import multiprocessing
import os
import resource
import signal
import threading
import time

import numpy as np
import pytest

import ixform
from chains import assert_same, counting

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def start(target, *arguments):
    process = FORK.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def succeeds(process):
    process.join(60)
    return process.exitcode == 0


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_views_work_in_data_loader_workers(tmp_path, method):
    view = ixform.create(tmp_path, (64, 20_000), "i4", (4, 20_000), sync=False)
    view.write(counting(view.shape))
    assert_same(view.read(), counting(view.shape))
    with multiprocessing.get_context(method).Pool(2) as pool:
        halves = pool.map_async(np.asarray, [view[:32], view[32:]]).get(60)
    assert_same(np.concatenate(halves), counting(view.shape))


def test_four_processes_share_a_shard_and_a_reader_never_sees_it_mixed(tmp_path):
    view = ixform.create(tmp_path, (4, 600), "i4", (1, 100), (4, 600), sync=False)

    def write(row):
        for version in range(1, 61):
            view[row] = version

    writers = [start(write, row) for row in range(4)]
    before = view.read()
    while any(writer.is_alive() for writer in writers):
        now = view.read()
        assert (now == now[:, :1]).all() and (now >= before).all()
        before = now
    assert all(map(succeeds, writers)) and (view.read() == 60).all()


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_fork_during_io_leaves_both_sides_working(tmp_path, http, is_remote):
    context = ixform.Context(cache_bytes=1 << 16)
    view = ixform.create(
        tmp_path / "a", (40, 9000), "i4", (1, 9000), (40, 9000), sync=False, context=context
    )
    view[...] = 3
    reader = ixform.open(f"{http.url}/a", context=context) if is_remote else view
    done = threading.Event()

    def work():
        view[::2] = 3
        assert (reader.read() == 3).all()

    def keep_working():
        while not done.is_set():
            work()

    busy = threading.Thread(target=keep_working)
    busy.start()
    try:
        assert all(succeeds(start(work)) for _ in range(12))
        assert busy.is_alive()
    finally:
        done.set()
        busy.join()


def test_a_killed_writer_tears_no_chunk_and_blocks_nobody(tmp_path):
    view = ixform.create(
        tmp_path, (4, 200_000), "i4", (1, 50_000), (1, 200_000), codecs=[], sync=False
    )
    started = FORK.Event()

    def write():
        for version in range(1, 10**6):
            view[:, 1:] = version
            started.set()

    for delay in range(20):
        started = FORK.Event()
        writer = start(write)
        assert started.wait(60)
        time.sleep(delay / 4000)
        os.kill(writer.pid, signal.SIGKILL)
        writer.join()
        values = view[:, 1:].read()
        assert (values == values[:, :1]).all() and values.all()
    view[...] = -1
    assert (view.read() == -1).all() and not list(tmp_path.rglob("*.lock"))


def test_a_full_disk_reports_the_error_and_keeps_the_old_chunk(tmp_path):
    view = ixform.create(tmp_path, 10_000, "i4", 10_000, codecs=[])
    view[...] = 1

    def write():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(OSError, match="c/0: cannot write"):
            view[...] = 2

    assert succeeds(start(write)) and (view.read() == 1).all()
    view[...] = 3
    assert (view.read() == 3).all()


def test_a_failed_rename_reports_the_error_and_leaves_no_lock(tmp_path):
    view = ixform.create(tmp_path, 4, "i4")
    (tmp_path / "c/0/obstacle").mkdir(parents=True)
    with pytest.raises(OSError, match="cannot rename"):
        view[...] = 1
    assert not list(tmp_path.rglob("*.lock"))


def test_ctrl_c_stops_a_long_read(tmp_path, http):
    ixform.create(tmp_path / "a", 20_000, "u1", 1)
    view = ixform.open(f"{http.url}/a")
    once = threading.Lock()

    def intercept(handler):
        if once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.01)

    http.intercept = intercept
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        view.read()
    signal.signal(signal.SIGINT, previous)
    assert len(http.requests) < 10_000
