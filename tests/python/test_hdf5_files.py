"""HDF5 files stay open between reads, and are never read stale, on a disk or on a server."""

import gc
import os
import subprocess
import sys
import threading
import time
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest

import ixform
from chains import assert_same, counting

LAYOUTS = [{}, {"chunks": (4,)}, {"chunks": (4,), "compression": "gzip"}, {"scaleoffset": 0}]


def save(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("d", data=values, **options)
    return path / "d"


def settle():
    """Waits until a file's time stamp can tell it from its next version, so that it is kept."""
    time.sleep(0.03)


def descriptors(folder):
    links = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))
    return sum(os.path.realpath(link).startswith(f"{folder}/") for link in links)


@pytest.mark.parametrize("cache_bytes", [0, 1 << 20])
@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_a_rewritten_file_is_never_stale(tmp_path, options, cache_bytes):
    path = tmp_path / "f.h5"
    context = ixform.Context(cache_bytes=cache_bytes)
    view = ixform.open(save(path, counting(8), **options), context=context)
    for step in range(1, 13):
        times = path.stat()
        if step % 3 == 0:
            save(path, counting(8) + step, **options)
        elif step % 3 == 1:
            save(tmp_path / "new.h5", counting(8) + step, **options).parent.replace(path)
        else:
            with h5py.File(path, "r+") as file:
                file["d"][...] = counting(8) + step
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        if step > 9:
            settle()
        assert view[1:3].read().tolist() == [1 + step, 2 + step]
    save(path, counting(8, "i2"))
    with pytest.raises(OSError, match="replaced"):
        view.read()
    path.unlink()
    with pytest.raises(FileNotFoundError, match=r"f\.h5"):
        view.read()


def test_few_files_stay_open_and_none_outlives_its_views(tmp_path):
    views = [ixform.open(save(tmp_path / f"{i}.h5", [i])) for i in range(80)]
    assert ixform.concat(views).read().tolist() == list(range(80))
    assert 0 < descriptors(tmp_path) <= 32
    del views
    gc.collect()
    assert descriptors(tmp_path) == 0


def test_a_writer_is_refused_unless_it_is_in_swmr_mode(tmp_path):
    path = tmp_path / "f.h5"
    with h5py.File(path, "w") as file:
        file["d"] = [1, 2]
        file.flush()
        with pytest.raises(OSError, match=r"locked.*SWMR"):
            ixform.open(path / "d")
    with h5py.File(path, "w", libver="latest") as file:
        dataset = file.create_dataset("d", data=[1, 2], maxshape=(None,), compression="gzip")
        file.swmr_mode = True
        before = ixform.open(path / "d")
        assert before.read().tolist() == [1, 2]
        dataset.resize((3,))
        dataset[1:] = [5, 6]
        dataset.flush()
        assert before.read().tolist() == [1, 5]
        assert ixform.open(path / "d").read().tolist() == [1, 5, 6]


def test_the_driver_in_the_environment_does_not_matter(tmp_path):
    script = f"import ixform; print(ixform.open('{save(tmp_path / 'f.h5', [1, 2])}').read())"
    environment = {**os.environ, "HDF5_DRIVER": "stdio"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"[1 2]\n"


def test_a_last_chunk_needs_only_the_rows_inside_the_dataset(tmp_path):
    for rows in 3, 2:
        with h5py.File(tmp_path / f"{rows}.h5", "w") as file:
            dataset = file.create_dataset("d", (7, 2), "i4", chunks=(4, 2), compression="gzip")
            dataset.id.write_direct_chunk((4, 0), zlib.compress(counting((rows, 2)).tobytes()))
    assert_same(ixform.open(tmp_path / "3.h5/d")[4:].read(), counting((3, 2)))
    with pytest.raises(OSError, match="decodes to 16 bytes, but its shape needs 24"):
        ixform.open(tmp_path / "2.h5/d").read()


@pytest.mark.parametrize("options", LAYOUTS[1:], ids=str)
def test_an_absent_chunk_can_be_an_error(tmp_path, options):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", (4000,), "i4", **{"chunks": (4,), **options})[:4] = 3
    view = ixform.open(tmp_path / "f.h5/d", missing="raise")
    assert view[:4].read().tolist() == [3] * 4
    for key in 4, slice(None):
        with pytest.raises(FileNotFoundError, match="chunk"):
            view[key].read()


def test_a_filter_without_a_plugin_says_where_to_put_one(tmp_path):
    view = ixform.open(save(tmp_path / "f.h5", counting(4000, "f4"), **hdf5plugin.Zfp(rate=8)))
    with pytest.raises(Exception, match=r"filter 32013.*HDF5_PLUGIN_PATH"):
        view.read()


def test_records_know_their_fields(tmp_path):
    inner = np.dtype([("x", ">i2"), ("name", "S3")])
    dtype = np.dtype([("a", ">f8"), ("pair", inner), ("grid", "<u2", (2, 3))], align=True)
    records = np.zeros(3, dtype)
    records["a"], records["pair"], records["grid"] = [1, 2, 3], (-4, b"ab"), counting((3, 2, 3))
    values = ixform.open(save(tmp_path / "f.h5", records))[::-1].read()
    for name in dtype.names:
        assert values[name].tolist() == records[::-1][name].tolist()


def test_trusted_folders_let_links_lead_out(tmp_path):
    for name in "tree", "blobs", "far":
        (tmp_path / name).mkdir()
    save(tmp_path / "blobs/1", [1, 2])
    save(tmp_path / "far/part.h5", [3])
    with h5py.File(tmp_path / "blobs/2", "w") as file:
        file["beside"] = h5py.ExternalLink("part.h5", "d")
        file["far"] = h5py.ExternalLink(str(tmp_path / "far/part.h5"), "/")
        file["soft"] = h5py.SoftLink("far/d")
        file["moved"] = h5py.ExternalLink(str(tmp_path / "gone/part.h5"), "d")
        file["cycle"] = h5py.ExternalLink("main.h5", "cycle")
    (tmp_path / "tree/part.h5").symlink_to("../blobs/1")
    (tmp_path / "tree/main.h5").symlink_to("../blobs/2")
    group = ixform.open(tmp_path / "tree/main.h5")
    assert group["beside"].read().tolist() == group["moved"].read().tolist() == [1, 2]
    with pytest.raises(OSError, match="cycle"):
        group["cycle"]
    with pytest.raises(PermissionError, match="trusted"):
        group["soft"]
    trusting = ixform.Context(trusted=[tmp_path / "far"])
    group = ixform.open(tmp_path / "tree/main.h5", context=trusting)
    assert list(group["far"]) == ["d"] and group["soft"].read().tolist() == [3]


@pytest.mark.parametrize(
    "file_options", [{}, {"libver": "latest"}, {"userblock_size": 512}], ids=str
)
def test_a_served_file_reads_as_it_does_from_the_disk(tmp_path, http, file_options):
    values = np.random.default_rng(0).integers(0, 1000, (60, 500), "i4")
    names = [f"cell-{i}" * 9 for i in range(3000)]
    layouts = [{}, {"chunks": (2, 9), "compression": "gzip"}, {"chunks": (9, 99), "scaleoffset": 0}]
    save(tmp_path / "part.h5", values)
    with h5py.File(tmp_path / "f.h5", "w", **file_options) as file:
        for i, options in enumerate(layouts):
            file.create_dataset(str(i), data=values, **options).attrs["title"] = "é" * 9000
        file["3"] = h5py.ExternalLink("part.h5", "d")
        file["names"] = np.array(names, h5py.string_dtype())
        file["far"] = h5py.ExternalLink("../part.h5", "d")
    group = ixform.open(f"{http.url}/f.h5")
    assert group["2"].attributes == {"title": "é" * 9000}
    for name in "0123":
        assert_same(group[name][::7, [480, 3]].read(), values[::7, [480, 3]])
    assert group["names"].read().tolist() == names
    with pytest.raises(PermissionError, match="outside"):
        group["far"]


def test_only_the_needed_part_of_a_served_index_is_fetched(tmp_path, http):
    save(tmp_path / "f.h5", counting(60000), chunks=(2,))
    view = ixform.open(f"{http.url}/f.h5/d")
    assert view[31001].read() == 31001
    ranges = [headers["Range"].removeprefix("bytes=") for *_, headers, _ in http.requests]
    fetched = sum(int(last) - int(first) for first, last in (each.split("-") for each in ranges))
    assert len(ranges) <= 10 and fetched < (tmp_path / "f.h5").stat().st_size / 4


def test_a_served_file_may_be_replaced_between_any_two_requests(tmp_path, http):
    versions = []
    for step in 0, 1:
        save(tmp_path / "f.h5", counting(6000) + step, chunks=(2 + step,))
        versions.append((tmp_path / "f.h5").read_bytes())

    def put(version):
        (tmp_path / "new").write_bytes(version)
        (tmp_path / "new").replace(tmp_path / "f.h5")

    for moment in range(1, 12):
        put(versions[0])
        http.requests.clear()
        arrivals = iter(range(1, 1000))
        http.intercept = lambda _, at=moment, n=arrivals: next(n) == at and put(versions[1])
        view = ixform.open(f"{http.url}/f.h5/d")[[5, 3000, 5999]]
        assert view.read().tolist() in ([5, 3000, 5999], [6, 3001, 6000])
        put(versions[1])
        assert view.read().tolist() == [6, 3001, 6000]


def test_a_stalled_server_does_not_hold_up_other_files(tmp_path, http):
    local = save(tmp_path / "f.h5", counting(60000), chunks=(2,))
    served = ixform.open(f"{http.url}/f.h5/d")
    stalled, released = threading.Event(), threading.Event()

    def stall(handler):
        if not handler.headers["Range"].startswith("bytes=0-"):
            stalled.set()
            released.wait(10)

    http.intercept = stall
    reader = threading.Thread(target=served[50000].read)
    reader.start()
    assert stalled.wait(10)
    assert ixform.open(local)[7].read() == 7 and reader.is_alive()
    released.set()
    reader.join()


@pytest.mark.parametrize("codec", [hdf5plugin.Bitshuffle, hdf5plugin.LZ4])
def test_a_sparse_dataset_reads_without_the_library_having_its_filter(tmp_path, codec):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        dataset = file.create_dataset("d", (64000,), "u2", chunks=(64,), fillvalue=7, **codec())
        dataset[:64] = counting(64)
    assert ixform.open(tmp_path / "f.h5/d")[62:66].read().tolist() == [62, 63, 7, 7]


def test_a_damaged_index_is_not_taken_for_absent_chunks(tmp_path):
    path = save(tmp_path / "f.h5", counting(4000), chunks=(2,)).parent
    head, _, tail = path.read_bytes().rpartition(b"TREE")
    path.write_bytes(head + b"XXXX" + tail)
    for key in 3999, slice(None):
        with pytest.raises(OSError, match=r"cannot (find|list)"):
            ixform.open(path / "d")[key].read()
