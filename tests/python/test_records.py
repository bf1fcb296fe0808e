"""Records keep their fields, and the bytes that `.view(dtype)` expects."""

import json
import pickle

import numpy as np
import pytest
import zarr

import ixform

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = [(1, 2.5), (-3, 4.0), (5, -0.5)]
LAYOUTS = {
    "packed": np.dtype([("a", "<i2"), ("b", "<f8")]),
    "big-endian": np.dtype([("a", ">i2"), ("b", ">f8")]),
    "mixed": np.dtype([("a", ">i2"), ("b", "<f8")]),
    "padded": np.dtype([("a", "<i2"), ("b", ">f8")], align=True),
    "reordered": np.dtype({"names": ["a", "b"], "formats": ["<i2", "<f8"], "offsets": [8, 0]}),
}
STORAGE = [{"zarr_format": 2}, {}, {"shards": 4}, {"codecs": [{"id": "bytes", "endian": "big"}]}]


@pytest.mark.parametrize("storage", STORAGE, ids=str)
@pytest.mark.parametrize("dtype", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_comes_back_and_zarr_python_sees_its_fields(tmp_path, dtype, storage):
    ixform.create(tmp_path, 5, dtype, 2, fill_value=(7, 0.25), **storage)[:3] = ROWS
    expected = [*ROWS, (7, 0.25), (7, 0.25)]
    view = pickle.loads(pickle.dumps(ixform.open(tmp_path)))
    assert view.dtype == dtype
    assert view.read().tolist() == view.read().view(dtype).tolist() == expected
    peer = zarr.open_array(tmp_path, mode="r+")
    assert peer.dtype.names == ("a", "b")
    assert peer[...].tolist() == expected
    peer[4:] = np.array([(8, 9)], peer.dtype)
    assert view[3:].read().tolist() == [(7, 0.25), (8, 9)]


@pytest.mark.parametrize("version", [2, 3])
def test_nested_records_and_arrays_survive_a_copy(tmp_path, version):
    inner = np.dtype([("name", "S3"), ("when", ">M8[s]")], align=True)
    dtype = np.dtype([("inner", inner), ("grid", ">i2", (2, 3)), ("many", inner, 2), ("u", ">U2")])
    rows = np.zeros(3, dtype)
    rows["inner"] = [(b"x", 1), (b"yy", 2), (b"zzz", 3)]
    rows["grid"], rows["many"]["when"], rows["u"] = np.arange(18).reshape(3, 2, 3), 9, "é"
    ixform.copy(ixform.from_array(rows), tmp_path, zarr_format=version)
    copied = ixform.open(tmp_path).read()
    assert copied.dtype == dtype
    assert (copied == rows).all()
    assert zarr.open_array(tmp_path)[...]["inner"].tolist() == rows["inner"].tolist()


def test_the_byte_order_of_v3_applies_to_every_field_but_not_to_the_fill_value(tmp_path):
    big = zarr.codecs.BytesCodec(endian="big")
    options = {"shape": (4,), "chunks": (3,), "dtype": LAYOUTS["packed"], "fill_value": (7, 0.25)}
    zarr.create_array(tmp_path, serializer=big, **options)[:3] = np.array(ROWS, LAYOUTS["packed"])
    assert ixform.open(tmp_path).read().tolist() == [*ROWS, (7, 0.25)]


def test_a_write_converts_by_field_and_takes_plain_bytes_as_they_are(tmp_path):
    stored = LAYOUTS["big-endian"]
    view = ixform.create(tmp_path, 3, stored, zarr_format=2)
    view.write(np.array([(1, 2), (3, 4), (5, 6)], "i2,i8"))
    assert zarr.open_array(tmp_path)[...].tolist() == [(1, 2.0), (3, 4.0), (5, 6.0)]
    view.write(np.array(ROWS, stored).view("V10"))
    assert view.read(out=np.empty(3, "V10")).view(stored).tolist() == ROWS
    with pytest.raises(TypeError):
        view.write(np.zeros(3, "i2,i4,i4"))


def test_a_layout_that_no_longer_matches_the_type_is_ignored(tmp_path):
    ixform.create(tmp_path, 3, LAYOUTS["padded"], zarr_format=2).write(ROWS)
    metadata = json.loads((tmp_path / ".zarray").read_text())
    metadata["dtype"][0][0] = "renamed"
    (tmp_path / ".zarray").write_text(json.dumps(metadata))
    values = ixform.open(tmp_path).read()
    assert values.dtype.names == ("renamed", "b")
    assert values.tolist() == ROWS
