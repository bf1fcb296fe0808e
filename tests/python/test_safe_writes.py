"""Overwriting, copying, locking and the buffered writer lose nothing."""

import fcntl
import json
import multiprocessing
import os
import signal
import struct
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ixform
from chains import assert_same, counting
from conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
VALUES = counting((40, 40)) + 1
IN_BLOCKS = {"chunks": (4, 40), "memory": 2000, "sync": False}


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_running_copy_keeps_its_target(tmp_path):
    source = ixform.from_array(VALUES)

    def intrude(done, total):
        with pytest.raises(FileExistsError, match="still running"):
            ixform.copy(source[:1], tmp_path, overwrite=True)
        with pytest.raises(FileExistsError, match="still running"):
            ixform.create(tmp_path, 1, "i4")

    assert_same(ixform.copy(source, tmp_path, progress=intrude, **IN_BLOCKS).read(), VALUES)


@pytest.mark.parametrize("has_old", [False, True])
def test_what_a_killed_copy_left_is_replaced(tmp_path, has_old):
    if has_old:
        ixform.create(tmp_path, 3, "i4")[...] = 7

    def copy():
        def die(done, total):
            if 2 * done > total:
                os.kill(os.getpid(), signal.SIGKILL)

        ixform.copy(ixform.from_array(VALUES), tmp_path, overwrite=True, progress=die, **IN_BLOCKS)

    process = multiprocessing.get_context("fork").Process(target=copy)
    process.start()
    process.join()
    if has_old:
        assert ixform.open(tmp_path).read().tolist() == [7] * 3
    assert not ixform.create(tmp_path, 40, "i4", 4, overwrite=has_old).read().any()
    assert os.listdir(tmp_path) == ["zarr.json"]


def test_a_copy_on_another_machine_owns_its_target_until_its_lease_ends(tmp_path):
    def claim(seconds):
        owner = {"machine": "elsewhere", "process": 1, "expires": int(time.time()) + seconds}
        mark = {"is_copy": True, "owner": owner, "work": {}}
        (tmp_path / ".unfinished-copy").write_text(json.dumps(mark))

    claim(60)
    with pytest.raises(FileExistsError, match="another machine"):
        ixform.create(tmp_path, 1, "i4")
    claim(-1)
    with pytest.raises(FileExistsError, match="taken this place over"):
        ixform.copy(ixform.from_array(VALUES), tmp_path, progress=lambda *_: claim(60))
    assert not (tmp_path / "zarr.json").exists()


def test_what_the_first_release_left_of_a_copy_is_replaced(tmp_path):
    (tmp_path / "c/0").mkdir(parents=True)
    for name in ".unfinished-copy", "c/0/0", "notes":
        (tmp_path / name).touch()
    assert ixform.create(tmp_path, 1, "i4").read().tolist() == [0]
    assert files(tmp_path) == ["notes", "zarr.json"]


@pytest.mark.parametrize("version", [2, 3])
def test_overwriting_erases_only_the_old_chunks(tmp_path, version):
    ixform.create(tmp_path, (4, 4), "i4", (2, 2), zarr_format=version)[...] = 1
    ixform.create(tmp_path / "7", 1, "i4", zarr_format=2)[...] = 5
    (tmp_path / "2025.01").write_text("mine")
    new = ixform.create(tmp_path, 4, "i4", 2, overwrite=True)
    new[:2] = 3
    assert new.read().tolist() == [3, 3, 0, 0]
    assert files(tmp_path) == ["2025.01", "7/.zarray", "7/.zattrs", "7/0", "c/0", "zarr.json"]
    with pytest.raises(FileExistsError, match="files such as 7/"):
        ixform.create(tmp_path, 8, "i4", 1, zarr_format=2, overwrite=True)
    assert ixform.open(tmp_path).read().tolist() == [3, 3, 0, 0]


def test_nothing_is_overwritten_whose_metadata_cannot_be_read(tmp_path):
    ixform.create(tmp_path, 4, "i4")[...] = 1
    (tmp_path / "zarr.json").write_text('{"zarr_format": 3')
    with pytest.raises(ValueError, match="cannot be read"):
        ixform.create(tmp_path, 4, "i4", overwrite=True)
    assert files(tmp_path) == ["c/0", "zarr.json"]


def test_an_array_is_copied_onto_itself_by_any_name(tmp_path, http):
    ixform.copy(ixform.from_array(VALUES), tmp_path / "a", chunks=(40, 4))
    alias = ixform.open(f"{http.url}/a")
    ixform.copy(alias.T, tmp_path / "a", overwrite=True, **IN_BLOCKS)
    assert_same(ixform.open(tmp_path / "a").read(), VALUES.T)
    with pytest.raises(OSError, match="differs in its chunks"):
        ixform.copy(alias.T, tmp_path / "a", overwrite=True)
    alias = ixform.open(f"{http.url}/a")
    ixform.open(tmp_path / "a", "r+").append(VALUES[:1])
    with pytest.raises(OSError, match="has changed since it was opened"):
        ixform.copy(alias, tmp_path / "a", overwrite=True)
    assert ixform.open(tmp_path / "a").shape == (41, 40)


def test_a_replacement_comes_after_the_earlier_writes_of_its_thread(tmp_path):
    view = ixform.create(tmp_path, 400, "i4", 4, sync=False)
    with view.writer() as writer:
        writer[0] = 1
        view = ixform.copy(view, tmp_path, chunks=2, overwrite=True, sync=False)
    assert view[0].read() == 1
    written = view.write_async(7)
    view = ixform.create(tmp_path, 400, "f4", 2, overwrite=True, sync=False)
    written.result()
    assert not view.read().any()


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_write_that_a_replacement_overlaps_leaves_nothing_in_the_new_array(tmp_path, is_filled):
    view = ixform.create(tmp_path, 2000, "i4", 4)
    if is_filled:
        ixform.open(tmp_path, "r+", sync=False)[:400] = 1
    with ThreadPoolExecutor() as pool:
        written = pool.submit(view.write, 7)
        while view[0].read() != 7:
            assert not written.done() or written.result() is None
        new = ixform.copy(ixform.full(400, 2, "f4"), tmp_path, chunks=4, overwrite=True, sync=False)
        assert isinstance(written.exception(), OSError | None)
    assert (new.read() == 2).all()


def test_a_copy_of_a_converted_part_keeps_its_compressor(tmp_path):
    view = ixform.create(tmp_path / "a", 8, "i2", codecs=["gzip"])
    assert ixform.copy(view[2:].astype("f4"), tmp_path / "b").codecs == view.codecs


def test_a_view_of_a_replaced_array_cannot_write(tmp_path):
    old = ixform.create(tmp_path, (4, 4), "i4", (2, 4))
    ixform.create(tmp_path, (4, 4), "i4", (4, 2), overwrite=True)
    with pytest.raises(OSError, match="open it again"):
        old[...] = 1


def test_a_copy_has_sensible_chunks_and_takes_new_metadata(tmp_path):
    source = ixform.create(tmp_path / "a", (64, 256, 256), "u2", (1, 128, 128), fill_value=9)
    assert ixform.copy(source[:, ::16, ::16], tmp_path / "b").chunks == (64, 16, 16)
    uneven = ixform.create(tmp_path / "c", 5001, "u1", ([1, 5000],))
    assert ixform.copy(uneven, tmp_path / "d").chunks == (5000,)
    given = {"attributes": {"a": 1}, "labels": ("y", "x"), "fill_value": 0, "chunks": {"y": 3}}
    copied = ixform.copy(source[0], tmp_path / "e", **given)
    assert (copied.attributes, copied.labels, copied.chunks) == ({"a": 1}, ("y", "x"), (3, 128))
    assert copied.resize((257, 256))[255:, 0].read().tolist() == [9, 0]


def test_a_copy_of_long_text_goes_in_blocks_that_fit(tmp_path):
    source = ixform.create(tmp_path / "a", 400, str, 4, sync=False)
    source[...] = "x" * 10_000
    done = [0]
    ixform.copy(
        source, tmp_path / "b", memory=1 << 20, sync=False, progress=lambda n, _: done.append(n)
    )
    assert max(np.diff(done)) / done[-1] * 400 * 10_000 < 1 << 20
    assert_same(ixform.open(tmp_path / "b").read(), source.read())


def test_a_lock_file_is_never_written(tmp_path):
    view = ixform.create(tmp_path, 4, "i4", zarr_format=2)
    view[...] = [1, 2, 3, 4]
    # A second name for the chunk, as an NFS client may remember one.
    os.link(tmp_path / "0", tmp_path / "0.lock")
    view[0] = 9
    assert (view.read().tolist(), files(tmp_path)) == ([9, 2, 3, 4], [".zarray", ".zattrs", "0"])


def test_a_signal_ends_the_wait_for_a_lock(tmp_path, ctrl_c):
    view = ixform.create(tmp_path, 4, "i4", zarr_format=2)
    with (tmp_path / "0.lock").open("w") as lock:
        fcntl.fcntl(lock, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            view[...] = 1
    assert not view.read().any()


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be two users")
def test_a_dead_users_lock_blocks_no_other_user():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        view = ixform.create(folder, 4, "i4", zarr_format=2)
        os.close(os.open(f"{folder}/0.lock", os.O_WRONLY | os.O_CREAT, 0o644))
        os.seteuid(54321)
        try:
            view[0] = 1
        finally:
            os.seteuid(0)
        assert view.read().tolist() == [1, 0, 0, 0]


def test_links_may_lead_into_trusted_folders(tmp_path, cli):
    ixform.create(tmp_path / "a", 1, "i4")[...] = 5
    (tmp_path / "blobs").mkdir()
    (tmp_path / "a/c/0").rename(tmp_path / "blobs/x")
    (tmp_path / "a/c/0").symlink_to(tmp_path / "blobs/x")
    assert "--trust" in cli("read", "a", "--trust", "blob", status=1)
    assert cli("read", "a", "--trust", "blobs") == "[5]\n"


def test_a_terminated_command_leaves_no_draft(tmp_path):
    ixform.create(tmp_path / "a", (10**5, 10**5), "u1")
    command = [ROOT / "bazel-bin/cli/ixform", "read", "a", "-o", "out.npy"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and len(os.listdir(tmp_path)) == 1:
            time.sleep(0.001)
        process.terminate()
    assert (process.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, ["a"])


@pytest.mark.parametrize("memory", [1, 20_000, 1 << 20])
def test_random_writes_through_a_writer_match_numpy(tmp_path, memory):
    parts = [
        ixform.create(tmp_path / "a", (4, 9, 5), "i4", (2, 3, 2), (4, 6, 4), sync=False),
        ixform.create(tmp_path / "b", (3, 9, 5), "i4", ([1, 2], 4, 5), sync=False),
    ]
    whole = ixform.concat(parts)
    expected = whole.read()
    rng = np.random.default_rng(memory)
    with whole.writer(memory=memory) as writer:
        for _ in range(150):
            keys = [slice(None), slice(None, None, -2), rng.integers(5), rng.integers(0, 5, 3)]
            key = tuple(keys[i] for i in rng.integers(0, 4, 3))
            writer[key] = expected[key] = rng.integers(0, 999, expected[key].shape)
    assert_same(whole.read(), expected)


def test_a_writer_copies_its_values_and_stores_a_chunk_once_it_is_complete(tmp_path):
    view = ixform.create(tmp_path, (4, 2), str, (2, 2))
    writer = view.T.writer()
    for i in range(3):
        writer[:, i] = [f"{i}" * 30, "b"]
    deadline = time.monotonic() + 30
    while not (tmp_path / "c/0/0").exists():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert view[:, 0].read().tolist() == ["0" * 30, "1" * 30, "", ""]
    del writer
    assert view[2, 0].read() == "2" * 30


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("version", [2, 3])
def test_a_replaced_array_keeps_its_permissions(tmp_path, version, mode):
    options = {"chunks": 2, "zarr_format": version, "sync": False, "overwrite": True}
    ixform.create(tmp_path, 2, "i4", **options)[...] = 1
    for name in files(tmp_path):
        (tmp_path / name).chmod(mode)
    for replace in (
        lambda: ixform.copy(ixform.from_array(VALUES[0, :4]), tmp_path, **options),
        lambda: ixform.create(tmp_path, 6, "i4", **options)[1:].write(2),
    ):
        replace()
        assert {(tmp_path / name).stat().st_mode & 0o777 for name in files(tmp_path)} == {mode}
