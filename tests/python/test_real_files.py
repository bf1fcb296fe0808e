"""Zarr as real writers save it reads like a clean file, and damage is an error."""

import gzip
import json
import zlib

import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import zarr

import ixform
from chains import assert_same, counting

VALUES = np.array([1, 2, 3, 4], "<i4")
RAW = VALUES.tobytes()
ABSENT = object()
V2 = {"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "<i4", "fill_value": 0}
V2 |= {"order": "C", "compressor": None, "filters": None}
BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
V3 = {"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "int32", "fill_value": 0}
V3 |= {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}}}
V3 |= {"chunk_key_encoding": {"name": "default"}, "codecs": [BYTES]}
# A header with no content size, and then one raw block.
ZSTD_STREAM = bytes.fromhex("28b52ffd0000") + (len(RAW) << 3 | 1).to_bytes(3, "little") + RAW
SHUFFLED = bytes(numcodecs.Shuffle(4).encode(VALUES))
BLOSC = numcodecs.Blosc().encode(VALUES)


def grid(*sizes):
    return {"name": "regular", "configuration": {"chunk_shape": sizes}}


def store(path, base, changes, chunk=RAW, key=None):
    metadata = {name: value for name, value in (base | changes).items() if value is not ABSENT}
    (path / (".zarray" if base is V2 else "zarr.json")).write_text(json.dumps(metadata))
    if chunk is not None:
        file = path / (key or ("0" if base is V2 else "c/0"))
        file.parent.mkdir(exist_ok=True, parents=True)
        file.write_bytes(chunk)
    return path


def sharded(**options):
    options = {"chunk_shape": [4], "codecs": [BYTES], "index_codecs": [BYTES], **options}
    return {"codecs": [{"name": "sharding_indexed", "configuration": options}]}


def index(*numbers):
    return np.array(numbers, "<u8").tobytes()


HARMLESS = [
    (V2, {"compressor": {"id": "zlib", "level": "1"}, "fill_value": ABSENT}, zlib.compress(RAW)),
    (V2, {"filters": [{"id": "shuffle", "elementsize": 0}], "_nczarr_array": {}}, SHUFFLED),
    (V2, {"filters": [{"id": "shuffle", "elementsize": "0"}]}, SHUFFLED),
    (V2, {"dtype": "<u1"}, bytes([1, 2, 3, 4])),
    (V2, {"dtype": ">i4", "order": "F"}, VALUES.byteswap().tobytes()),
    (V2, {"fill_value": None, "filters": []}, RAW),
    (V2, {"shape": [4.0], "chunks": ["4"], "zarr_format": "2", "filters": ABSENT}, RAW),
    (V2, {"compressor": {"id": "blosc", "shuffle": "BYTE", "typesize": 4, "clevel": "x"}}, BLOSC),
    (V2, {"compressor": {"id": "zstd", "level": 1, "checksum": False}}, ZSTD_STREAM),
    (V2, {"compressor": {"id": "gzip"}, "fill_value": 0.0}, zlib.compress(RAW)),
    (V2, {"compressor": {"id": "gzip"}}, gzip.compress(RAW[:8]) + gzip.compress(RAW[8:])),
    (V3, {"dimension_names": None, "attributes": {"missing": float("nan")}}, RAW),
    (V3, {"storage_transformers": [], "extra": {"must_understand": False}}, RAW),
    (V3, {"codecs": [{"name": "transpose", "configuration": {"order": "F"}}, "bytes"]}, RAW),
    (V3, {"codecs": [BYTES, {"name": "numcodecs.zlib"}]}, zlib.compress(RAW)),
    (V2, {"shape": 4, "chunks": 4, "fill_value": [9], "dtype": ["<i4"], "order": ["C"]}, RAW),
    (V2, {"zarr_format": [2], "filters": {"id": ["shuffle"], "elementsize": [4]}}, SHUFFLED),
    (V2, {"compressor": [{"id": "zlib", "level": [1]}]}, zlib.compress(RAW)),
    (
        V3,
        {"codecs": {"name": "bytes", "configuration": {"endian": ["big"]}}},
        VALUES.byteswap().tobytes(),
    ),
    (V3, {"dimension_names": "x", "data_type": ["int32"]}, RAW),
    (V3, sharded(chunk_shape=4, codecs=BYTES, index_codecs=BYTES), RAW + index(0, 16)),
    (V3, sharded(), RAW + index(0, 16)),
    (V3, sharded(index_location="start"), index(16, 16) + RAW),
]


@pytest.mark.parametrize(("base", "changes", "chunk"), HARMLESS)
def test_a_harmless_spelling_reads_like_the_clean_file(tmp_path, base, changes, chunk):
    view = ixform.open(store(tmp_path, base, changes, chunk))
    assert view.read().tolist() == [1, 2, 3, 4]
    assert view[::-2].read().tolist() == [4, 2]


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (V2, {"fill_value": None}, 0),
        (V2, {"fill_value": [9]}, 9),
        (V2, {"dtype": "<b1", "fill_value": 0}, False),
        (V2, {"dtype": "<f4", "fill_value": float("nan")}, np.nan),
        (V2, {"dtype": ">f8", "fill_value": "-Infinity"}, -np.inf),
        (V2, {"dtype": "<u8", "fill_value": 2**64 - 1}, 2**64 - 1),
        (V3, {"data_type": "float32", "fill_value": "0x3fc00000"}, 1.5),
        (V3, {"data_type": "complex64", "fill_value": [1, "Infinity"]}, complex(1, np.inf)),
    ],
)
def test_absent_chunks_read_as_the_fill_value(tmp_path, base, changes, expected):
    values = ixform.open(store(tmp_path, base, changes, None)).read()
    assert_same(values, np.full(4, expected, values.dtype))


def test_rank_zero_empty_and_nested_arrays(tmp_path_factory):
    def read(*arguments):
        return ixform.open(store(tmp_path_factory.mktemp("a"), *arguments)).read().tolist()

    assert read(V2, {"shape": [], "chunks": []}, RAW[:4]) == 1
    assert read(V3, {"shape": [], "chunk_grid": grid()}, RAW[:4], "c") == 1
    assert read(V2, {"shape": [0], "chunks": [0]}, None) == []
    assert read(V2, {"shape": [2, 2], "chunks": [2, 2]}, RAW, "0/0") == [[1, 2], [3, 4]]
    codecs = [{"name": "transpose", "configuration": {"order": [1, 2, 0]}}, BYTES]
    changes = {"shape": [2, 2, 2], "chunk_grid": grid(2, 2, 2), "codecs": codecs}
    chunk = np.array([0, 4, 1, 5, 2, 6, 3, 7], "<i4").tobytes()
    assert read(V3, changes, chunk, "c/0/0/0") == counting((2, 2, 2)).tolist()


def test_v3_wins_beside_v2(tmp_path):
    store(tmp_path, V2, {}, bytes(16))
    assert_same(ixform.open(store(tmp_path, V3, {})).read(), VALUES)


@pytest.mark.parametrize(
    ("base", "changes", "cause"),
    [
        (V2, {"dtype": "|O", "filters": [{"id": "json2"}]}, "json2"),
        (V2, {"dtype": "<f16"}, "f16"),
        (V2, {"order": "K"}, "order"),
        (V2, {"chunks": [0]}, "chunk size 0"),
        (V2, {"chunks": [2**40]}, "limit"),
        (V2, {"shape": [-4]}, "shape"),
        (V2, {"fill_value": 0.5}, "fill value"),
        (V3, {"storage_transformers": [{"name": "mystery"}]}, "mystery"),
        (V3, {"mystery": {"must_understand": True}}, "mystery"),
        (V3, {"data_type": "optional"}, "optional"),
        (V3, {"attributes": json.loads("[" * 200 + "]" * 200)}, "nested"),
        (V3, {"chunk_grid": grid(2**40), **sharded(chunk_shape=[1])}, "shard index"),
    ],
)
def test_what_would_change_the_values_is_refused_by_name(tmp_path, base, changes, cause):
    with pytest.raises(ValueError, match=cause):
        ixform.open(store(tmp_path, base, changes))


@pytest.mark.parametrize(
    ("base", "changes", "chunk", "cause"),
    [
        (V2, {}, RAW[:-1], "15 bytes"),
        (V2, {}, b"", "0 bytes"),
        (V2, {"compressor": {"id": "zlib"}}, zlib.compress(bytes(10**6)), "more than"),
        (V2, {"compressor": {"id": "zlib"}}, zlib.compress(RAW[:8]), "8 bytes"),
        (V2, {"compressor": {"id": "zstd"}}, ZSTD_STREAM[:-1], "zstd"),
        (V2, {"compressor": {"id": "blosc"}}, BLOSC[:-1], "blosc"),
        (V3, {"codecs": [BYTES, "crc32c"]}, RAW + bytes(4), "checksum"),
        (V3, sharded(), RAW + index(8, 16), "shard index"),
        (V3, sharded(), RAW + index(2**64 - 1, 16), "shard index"),
        (V3, sharded(), b"short", "index"),
    ],
)
def test_a_damaged_chunk_is_an_error_that_names_its_key(tmp_path, base, changes, chunk, cause):
    with pytest.raises(OSError, match=f"/0: .*{cause}"):
        ixform.open(store(tmp_path, base, changes, chunk))[:1].read()


def test_no_key_or_link_leads_outside_the_root(tmp_path):
    (tmp_path / "secret").write_bytes(RAW)
    zarr.create_group(tmp_path / "group")
    (array := tmp_path / "group/array").mkdir()
    (store(array, V2, {}, None) / "0").symlink_to(tmp_path / "secret")
    with pytest.raises(PermissionError, match="outside"):
        ixform.open(array).read()
    with pytest.raises(ValueError, match="outside"):
        ixform.open(tmp_path / "group")["../group"]


def test_a_tree_of_links_opens_by_way_of_its_metadata(tmp_path):
    (real := tmp_path / "real").mkdir()
    (tmp_path / ".zarray").symlink_to(store(real, V2, {}) / ".zarray")
    assert_same(ixform.open(tmp_path / ".zarray").read(), VALUES)


@pytest.mark.parametrize(("outer_index", "inner_index"), [("start", "end"), ("end", "start")])
def test_nested_and_transposed_shards_of_tensorstore(tmp_path, outer_index, inner_index):
    inner = sharded(
        chunk_shape=[1, 2, 2], codecs=[BYTES, {"name": "zstd"}], index_location=inner_index
    )
    codecs = [{"name": "transpose", "configuration": {"order": [2, 0, 1]}}]
    codecs += sharded(chunk_shape=[2, 4, 2], index_location=outer_index, **inner)["codecs"]
    metadata = {
        "shape": [9, 7, 5],
        "data_type": "int32",
        "chunk_grid": grid(8, 4, 4),
        "codecs": codecs,
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{tmp_path}/", "metadata": metadata}
    expected = counting((9, 7, 5))
    ts.open(spec, create=True).result().write(expected).result()
    view = ixform.open(tmp_path, "r+")
    assert_same(view[::-2, [5, 1]].read(), expected[::-2, [5, 1]])
    view[3:, 2] = expected[3:, 2] = -1
    assert_same(ts.open(spec).result().read().result(), expected)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f8", "S3"])
@pytest.mark.parametrize(
    "compressor",
    [
        None,
        numcodecs.Zstd(),
        numcodecs.Blosc("lz4"),
        numcodecs.Blosc("zstd", 1, 2, 4096),
        numcodecs.Blosc("lz4", 0),
    ],
    ids=str,
)
def test_parts_of_large_chunks_decode_alone(tmp_path, dtype, compressor):
    values = np.random.default_rng(0).integers(0, 50, (700, 1001)).astype(dtype)
    options = {"chunks": (600, 1001), "compressors": compressor, "zarr_format": 2}
    zarr.create_array(tmp_path, data=values, **options)
    view = ixform.open(tmp_path)
    for key in np.s_[3, :, 599, ::97, ::-3, 100:300, [650, 1, 400], [9, 2, 9]]:
        for columns in np.s_[:, ::-1, ::2, ::4, 5, 500:, 1:]:
            assert np.array_equal(view[key][..., columns].read(), values[key][..., columns])
