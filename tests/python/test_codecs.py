"""The built-in codecs agree with numcodecs and zarr-python, and whatever create accepts works."""

import itertools
import json
import lzma

import h5py
import hdf5plugin
import numcodecs
import numpy as np
import pytest
import zarr

import ixform
from chains import assert_same

pytestmark = pytest.mark.filterwarnings("ignore")

NOISE = np.random.default_rng(0).normal(size=101) * 50
RAW_LZMA = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1, "lc": 2}]


def codec(name, **options):
    return {"name": name, "configuration": options}


@pytest.mark.parametrize(
    ("version", "dtype", "options"),
    [
        *itertools.product([2, 3], ["f4", "f8"], [codec("quantize", digits=d) for d in (-1, 0, 3)]),
        (2, "f8", codec("quantize", digits=2, astype=">f4")),
        *itertools.product([2, 3], ["f8", "i4"], [codec("astype", encode_dtype="i2")]),
        (2, "f8", codec("astype", encode_dtype=">f2")),
        (3, "f4", codec("fixedscaleoffset", scale=10, astype=">i2")),
        *itertools.product([2, 3], ["?"], [codec("packbits")]),
        *itertools.product([3], ["f2", "f4", "f8"], [codec("scale_offset", offset=0.1, scale=3.3)]),
        *itertools.product([3], ["i2", "i8"], [codec("scale_offset", offset=-7, scale=-3)]),
        (3, "f4", codec("scale_offset", scale="0x40400000")),
        (2, "i4", codec("lzma", format=3, filters=RAW_LZMA)),
        (2, "i4", codec("lzma", format=2, preset=1)),
    ],
    ids=str,
)
def test_filters_give_the_values_of_zarr_python_both_ways(tmp_path, version, dtype, options):
    values = NOISE > 0 if dtype == "?" else NOISE.astype(dtype)
    view = ixform.create(tmp_path, 101, dtype, 30, zarr_format=version, codecs=[options])
    view.write(values)
    ours, peer = view.read(), zarr.open_array(tmp_path, mode="r+")
    assert_same(peer[...].astype(dtype), ours)
    view.write(0)
    peer[...] = values
    assert_same(view.read(), ours)


def test_a_byte_order_in_a_filter_of_v3_is_not_the_stored_one(tmp_path):
    packing = zarr.codecs.numcodecs.AsType(encode_dtype=">i2", decode_dtype="<i4")
    zarr.create_array(tmp_path, data=np.arange(5, dtype="i4"), filters=[packing])
    assert ixform.open(tmp_path).read().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("dtype", "options", "value"),
    [
        ("i4", codec("astype", encode_dtype="u1"), 256),
        ("f8", codec("astype", encode_dtype="f4"), 1e300),
        ("i2", codec("scale_offset", scale=100), 400),
        ("f8", codec("fixedscaleoffset", astype="u1"), np.nan),
    ],
)
def test_a_value_that_a_filter_cannot_hold_is_refused(tmp_path, dtype, options, value):
    view = ixform.create(tmp_path, 3, dtype, 2, codecs=[options])
    view.write(1)
    with pytest.raises(ValueError, match="cannot be stored"):
        view[2] = value
    assert view.read().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "layout", [{}, {"shards": (8, 8)}, {"zarr_format": 2}, {"zarr_format": 2, "endian": "big"}]
)
@pytest.mark.parametrize(
    ("options", "fill"),
    [
        (codec("fixedscaleoffset", offset=1000, scale=4, astype="u1"), 0),
        (codec("delta"), np.nan),
    ],
)
def test_the_fill_value_past_the_edge_does_not_stop_a_write(tmp_path, layout, options, fill):
    layout = dict(layout)
    codecs = [options, codec("bytes", endian=layout.pop("endian", "little"))]
    values = 1000 + np.arange(35).reshape(5, 7) / 4
    view = ixform.create(tmp_path, (5, 7), "f8", (4, 4), fill_value=fill, codecs=codecs, **layout)
    view.write(values)
    assert_same(view.read(), values)
    assert zarr.open_array(tmp_path)[...].tolist() == values.tolist()


def test_lzma_uses_the_check_that_it_is_given(tmp_path):
    ixform.create(tmp_path, 9, "i4", codecs=[codec("lzma", check=lzma.CHECK_SHA256)]).write(3)
    decoder = lzma.LZMADecompressor()
    decoder.decompress((tmp_path / "c/0").read_bytes())
    assert decoder.check == lzma.CHECK_SHA256


ODD_CODECS = [
    *([codec("zstd", level=level)] for level in (-(10**6), 23, "3")),
    *([codec(name, level=level)] for name in ("gzip", "zlib", "bz2") for level in (-1, 0, 12)),
    *([codec("blosc", **{key: -1})] for key in ("clevel", "shuffle", "typesize", "blocksize")),
    [codec("blosc", cname="snappy")],
    *([codec("lzma", **{key: 3})] for key in ("format", "check", "preset", "filters")),
    [codec("lzma", filters=RAW_LZMA)],
    [codec("lzma", format=2, check=4)],
    [codec("shuffle", elementsize=3)],
    ["zstd", "shuffle"],
    ["crc32c", codec("shuffle", elementsize=8)],
    ["shuffle"],
    [codec("crc32", location="middle")],
    *([codec("bitround", keepbits=bits)] for bits in (-1, 60)),
    ["bitround"],
    [codec("bitround", keepbits=10), codec("bytes", endian="big")],
    ["delta", codec("bytes", endian="big")],
    *([codec("delta", dtype=name)] for name in ("u1", "<i4", "float64")),
    [codec("fixedscaleoffset", scale="2", dtype="f8")],
    [codec("quantize", digits=1, astype="f4")],
    ["packbits", codec("transpose", order=[0])],
    [codec("astype", encode_dtype="f4"), codec("bitround", keepbits=20)],
    [codec("scale_offset", offset=1.0, scale="2")],
    ["hdf5_lz4"],
]


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {"shards": 8}], ids=str)
@pytest.mark.parametrize("dtype", ["?", "i4", "f8", "M8[s]", "T"])
def test_both_libraries_can_read_and_write_whatever_create_accepts(tmp_path, layout, dtype):
    first, second = (np.array(ints).astype(dtype) for ints in ([1, 0, 1, 1, 0], [0, 1, 1, 0, 1]))
    accepted = 0
    for i, codecs in enumerate(ODD_CODECS):
        path = tmp_path / str(i)
        try:
            view = ixform.create(path, 5, dtype, 4, codecs=codecs, sync=False, **layout)
        except ValueError:
            assert not path.exists(), codecs
            continue
        accepted += 1
        view.write(first)
        peer = zarr.open_array(path, mode="r+")
        assert peer[...].tolist() == first.tolist(), codecs
        peer[...] = second
        assert ixform.open(path).read().tolist() == second.tolist(), codecs
    assert accepted >= 12


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"attributes": {"deep": nested(127)}}, "nested"),
        ({"dtype": f"V{64 << 20}"}, "limit"),
        ({"shape": 1 << 32, "chunks": ([1, 1 << 32],)}, "limit"),
        ({"shape": 1 << 40, "chunks": 1, "shards": ([1, 1 << 40],)}, "shard index"),
        ({"shape": 1 << 29, "chunks": 1 << 29, "codecs": ["blosc"]}, "limit"),
    ],
)
def test_create_refuses_what_could_not_be_used_afterwards(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        ixform.create(tmp_path, **{"shape": 1, "dtype": "i4", **options})
    assert not list(tmp_path.iterdir())


def test_the_other_packbits_of_v3_is_not_taken_for_that_of_numcodecs(tmp_path):
    ixform.create(tmp_path, 8, bool, codecs=["packbits"]).write([True] + [False] * 7)
    metadata = json.loads((tmp_path / "zarr.json").read_text())
    metadata["codecs"] = [codec("packbits", padding_encoding="first_byte")]
    (tmp_path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(ValueError, match="packbits"):
        ixform.open(tmp_path).read()


def test_spare_bytes_after_a_blosc_frame_are_left_alone(tmp_path):
    values = np.arange(300_000, dtype="i4")
    blosc = numcodecs.Blosc("lz4")
    zarr.create_array(tmp_path, data=values, chunks=values.shape, zarr_format=2, compressors=blosc)
    with open(tmp_path / "0", "ab") as chunk:
        chunk.write(bytes(16))
    for key in (slice(None), slice(-3, None)):
        assert_same(ixform.open(tmp_path)[key].read(), values[key])


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "f8", "S3"])
@pytest.mark.parametrize(
    "plugin",
    [
        hdf5plugin.LZ4(),
        hdf5plugin.LZ4(nbytes=1000),
        *(hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd")),
        *(hdf5plugin.Bitshuffle(nelems=24, cname=name) for name in ("none", "lz4")),
    ],
    ids=lambda plugin: f"{plugin.filter_id}{plugin.filter_options}",
)
def test_the_filters_of_detectors_are_decoded_without_a_plugin(tmp_path, cli, plugin, dtype):
    # One half compresses, and the other does not.
    values = np.random.default_rng(0).integers(0, 256, 20_003)
    values[::2] *= np.arange(10_002) > 5_000
    values = values.astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("d", data=values, chunks=(9_001,), **plugin)
    assert '"hdf5_' in cli("info", "a.h5/d", "--json")
    assert ixform.open(tmp_path / "a.h5/d").read().tolist() == values.tolist()


@pytest.mark.parametrize(
    "codecs",
    [
        *([name] for name in ("crc32", "adler32", "fletcher32", "gzip", "zlib", "bz2", "lzma")),
        ["zstd", "crc32c"],
        [codec("zstd", checksum=True)],
    ],
    ids=str,
)
def test_a_checksum_finds_a_changed_byte_that_the_read_does_not_need(tmp_path, codecs):
    values = np.random.default_rng(0).integers(0, 256, 300_000, "u1")
    view = ixform.create(tmp_path, values.size, "u1", values.size, codecs=codecs)
    view.write(values)
    stored = bytearray((tmp_path / "c/0").read_bytes())
    stored[-1000] ^= 4
    (tmp_path / "c/0").write_bytes(stored)
    with pytest.raises(OSError, match="c/0"):
        view[:10].read()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("length", [7, 4_096, 20_003, 20_008])
def test_blosc_bits_are_unshuffled_in_whole_and_ragged_blocks(tmp_path, dtype, length):
    values = (np.arange(length) // 50 + np.random.default_rng(0).integers(0, 4, length)).astype(
        dtype
    )
    for name in "lz4", "zstd", "blosclz":
        codec = {"id": "blosc", "cname": name, "shuffle": 2, "blocksize": 4_096}
        zarr.create_array(tmp_path / name, data=values, compressors=codec, zarr_format=2)
        view = ixform.open(tmp_path / name)
        for key in np.s_[:], np.s_[3:5], np.s_[-5_001::3]:
            np.testing.assert_array_equal(view[key].read(), values[key])
