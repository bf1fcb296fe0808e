"""Writes match NumPy, and other libraries read what was written."""

import json
import random

import ml_dtypes
import numpy as np
import pytest
import tensorstore as ts
import zarr

import ixform
from chains import assert_same, counting, random_chain

LAYOUTS = {
    "v2": {"chunks": (3, 2, 4), "zarr_format": 2},
    "raw": {"chunks": (4, 9, 5), "codecs": []},
    "sharded": {"chunks": (2, 3, 2), "shards": (4, 6, 4), "fill_value": 7},
    "rectilinear": {"chunks": ([1, 4, 2], 4, [2, 2, 1])},
    "rectilinear-shards": {"chunks": (1, 3, 5), "shards": ([2, 5], [3, 6], 5)},
}
NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def codec(name, **options):
    return {"name": name, "configuration": options}


SHARED_BY_ALL = [
    [],
    ["zstd"],
    [codec("zstd", level=5, checksum=True)],
    ["gzip"],
    *(
        [codec("blosc", cname=name, shuffle=i % 3)]
        for i, name in enumerate(["lz4", "zstd", "zlib", "blosclz"])
    ),
    [codec("transpose", order=[1, 0]), codec("bytes", endian="big"), "gzip"],
]
ONLY_ZARR_PYTHON = [["zlib"], ["bz2"], ["lz4"], ["lzma"], ["shuffle", "zlib"], ["delta", "zstd"]]
ONLY_ZARR_PYTHON += [["zstd", "crc32c"], ["crc32"], ["adler32"], ["fletcher32"]]


@pytest.fixture(autouse=True)
def rectilinear_grids():
    with zarr.config.set({"array.rectilinear_chunks": True}):
        yield


def with_tensorstore(path, version):
    driver = "zarr3" if version == 3 else "zarr"
    return ts.open({"driver": driver, "kvstore": f"file://{path}/"}).result().read().result()


@pytest.mark.parametrize("name", LAYOUTS)
def test_random_writes_through_random_chains_match_numpy(tmp_path, name):
    whole = ixform.create(tmp_path, (7, 9, 5), "i4", sync=False, **LAYOUTS[name])
    expected = whole.read()
    for seed in range(400):
        rng = random.Random(seed)
        view, places = random_chain(rng, whole, counting(whole.shape))
        shape = [rng.choice([1, n, n, n]) for n in view.shape[rng.choice([0, 0, 1]) :]]
        values = np.random.default_rng(seed).integers(0, rng.choice([1, 999, 999]), shape)
        view.write(values)
        for place, value in zip(places.flat, np.broadcast_to(values, view.shape).flat, strict=True):
            expected.flat[place] = value
        assert np.array_equal(whole.read(), expected), seed
    assert_same(zarr.open_array(tmp_path)[...], expected)


def write_part(path, dtype, **options):
    expected = np.ones((9, 10), dtype)
    expected[1:8, 3:] = counting((7, 7), dtype)
    view = ixform.create(
        path, (9, 10), dtype, (2, 3), fill_value=expected[0, 0], sync=False, **options
    )
    view[1:8, 3:] = expected[1:8, 3:]
    assert_same(ixform.open(path).read(), expected)
    return expected


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {}, {"shards": (4, 6)}], ids=str)
@pytest.mark.parametrize("dtype", NUMBERS)
def test_the_peers_read_every_shared_type_and_codec(tmp_path, layout, dtype):
    version = layout.get("zarr_format", 3)
    for i, codecs in enumerate(SHARED_BY_ALL + ONLY_ZARR_PYTHON):
        if "delta" in codecs and np.dtype(dtype).kind not in "iuf":
            continue
        path = tmp_path / str(i)
        expected = write_part(path, dtype, codecs=codecs, **layout)
        assert_same(zarr.open_array(path)[...].astype(dtype), expected)
        also = [["zlib"], ["bz2"]] if version == 2 else [["zstd", "crc32c"]]
        # TensorStore's v2 driver knows no zstd checksum.
        if codecs in SHARED_BY_ALL + also and (version == 3 or "checksum" not in str(codecs)):
            assert_same(with_tensorstore(path, version), expected)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["S3", "U2", "M8[s]", "m8[10ms]", "T"])
def test_zarr_python_reads_text_and_times(tmp_path, version, dtype):
    expected = write_part(tmp_path, dtype, zarr_format=version)
    assert zarr.open_array(tmp_path)[...].tolist() == expected.tolist()


@pytest.mark.parametrize("version", [2, 3])
def test_tensorstore_reads_bfloat16(tmp_path, version):
    expected = write_part(tmp_path, ml_dtypes.bfloat16, zarr_format=version)
    assert with_tensorstore(tmp_path, version).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "lossy",
    [codec("bitround", keepbits=3), codec("fixedscaleoffset", scale=10, offset=2, astype="<i2")],
)
def test_lossy_filters_round_as_numcodecs_does(tmp_path, lossy):
    values = np.random.default_rng(0).normal(size=100).astype("f4")
    ixform.create(tmp_path, 100, "f4", 30, zarr_format=2, codecs=[lossy]).write(values)
    ours, stored = ixform.open(tmp_path).read(), zarr.open_array(tmp_path, mode="r+")
    assert_same(stored[...], ours)
    stored[...] = values
    assert_same(stored[...], ours)


def test_bytes_and_records_come_back(tmp_path):
    blobs = ixform.create(tmp_path / "b", 3, bytes, 2, fill_value=b"?")
    blobs[:2] = [b"a\0", b""]
    assert (
        blobs.read().tolist()
        == zarr.open_array(tmp_path / "b")[...].tolist()
        == [b"a\0", b"", b"?"]
    )
    records = np.array([(1, 2.5), (3, 4.5)], "i2,f8")
    stored = ixform.create(tmp_path / "r", 2, records.dtype)
    stored.write(records)
    assert_same(stored.read().view(records.dtype), records)


@pytest.mark.parametrize("version", [2, 3])
def test_metadata_reaches_zarr_python(tmp_path, version):
    attributes = {"units": "°C", "levels": np.arange(2)}
    ixform.create(
        tmp_path,
        (2, 3),
        "f4",
        None,
        None,
        np.nan,
        version,
        attributes=attributes,
        labels=["y", "x"],
    )
    stored = zarr.open_array(tmp_path)
    names = stored.metadata.dimension_names if version == 3 else stored.attrs["_ARRAY_DIMENSIONS"]
    assert (list(names), stored.attrs["units"], stored.attrs["levels"]) == (
        ["y", "x"],
        "°C",
        [0, 1],
    )
    assert np.isnan(stored[...]).all()


def test_a_rectilinear_array_of_zarr_python_reads_writes_and_grows(tmp_path):
    stored = zarr.create_array(tmp_path, shape=(10, 6), chunks=[[1, 1, 5, 3], [4, 2]], dtype="i4")
    stored[...] = counting((10, 6))
    view = ixform.open(tmp_path, "r+")
    assert view.chunks == ((1, 1, 5, 3), (4, 2))
    view.resize((14, 6))[10:] = counting((14, 6))[10:]
    assert_same(zarr.open_array(tmp_path)[...], counting((14, 6)))


def test_creating_replaces_an_array_only_when_asked(tmp_path):
    ixform.create(tmp_path, 4, "i4", 2).write(5)
    with pytest.raises(FileExistsError):
        ixform.create(tmp_path, 4, "i4", 2, zarr_format=2)
    with pytest.raises(ValueError, match="nonsense"):
        ixform.create(tmp_path, 4, "i4", 2, codecs=["nonsense"], overwrite=True)
    assert ixform.open(tmp_path).read().tolist() == [5] * 4
    assert ixform.create(tmp_path, 4, "i4", 2, overwrite=True).read().tolist() == [0] * 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (-1,)}, "negative"),
        ({"chunks": (0,)}, "chunk size 0"),
        ({"chunks": (2, 2)}, "rank 2"),
        ({"chunks": (3,), "shards": (4,)}, "do not divide"),
        ({"chunks": (2,), "shards": (4,), "zarr_format": 2}, "v3"),
        ({"fill_value": 300}, "300"),
        ({"fill_value": 0.5}, "0.5"),
        ({"codecs": [codec("blosc", cname="none")]}, "none"),
        ({"labels": ["a", "b"]}, "labels"),
    ],
)
def test_a_bad_array_is_refused_before_anything_is_stored(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        ixform.create(tmp_path, **{"shape": (8,), "dtype": "u1", **options})
    assert not list(tmp_path.iterdir())


def test_a_write_that_cannot_be_done_changes_nothing(tmp_path):
    view = ixform.create(tmp_path, (2, 3), "u1")
    with pytest.raises(ValueError, match="broadcast"):
        view[...] = np.ones(2)
    with pytest.raises(OverflowError):
        view[...] = 256
    with pytest.raises(ValueError, match="read-only"):
        ixform.open(tmp_path)[...] = 1
    assert not view.read().any()


def test_a_view_can_be_written_from_an_overlapping_view_of_itself(tmp_path):
    for view in ixform.create(tmp_path, 6, "i4", 2), ixform.from_array(np.zeros(6, "i4")):
        view[...] = range(6)
        view[1:] = view[:-1]
        assert view.read().tolist() == [0, 0, 1, 2, 3, 4]


def test_resizing_leaves_the_rest_of_the_metadata_as_it_is(tmp_path):
    attributes = {"shape": [4], "id": 2**100, "nan": float("nan"), "text": '"shape": {,'}
    zarr.create_array(tmp_path, shape=4, dtype="i4", attributes=attributes)
    before = json.loads((tmp_path / "zarr.json").read_text())
    ixform.open(tmp_path, "r+").resize(9)
    after = json.loads((tmp_path / "zarr.json").read_text())
    assert str(after) == str({**before, "shape": [9]})


@pytest.mark.parametrize("memory", [4000, 1 << 20])
def test_copy_rechunks_any_view_and_reports_progress(tmp_path, memory):
    source = ixform.create(
        tmp_path / "a", (20, 30, 9), "i4", (1, 30, 9), labels="txy", attributes={"a": 1}
    )
    source.write(counting(source.shape))
    calls = []
    copied = ixform.copy(
        source[::-1, [3, 1, 4]].T, tmp_path / "b", chunks=(2, 2, 20), memory=memory,
        progress=lambda *call: calls.append(call),
    )  # fmt: skip
    assert_same(zarr.open_array(tmp_path / "b")[...], counting(source.shape)[::-1, [3, 1, 4]].T)
    assert (copied.labels, copied.attributes) == (("y", "x", "t"), {"a": 1})
    assert calls[-1] == (2160, 2160)


def test_an_interrupted_copy_is_no_array_and_can_be_repeated(tmp_path):
    source = ixform.from_array(counting((100, 100)))
    with pytest.raises(ZeroDivisionError):
        ixform.copy(source, tmp_path, chunks=(10, 10), memory=4000, progress=lambda *_: 1 / 0)
    with pytest.raises(OSError, match="incomplete copy"):
        ixform.open(tmp_path)
    assert_same(ixform.copy(source[:5], tmp_path, chunks=(5, 7)).read(), counting((5, 100)))
