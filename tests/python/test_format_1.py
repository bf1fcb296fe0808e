"""What format version 1 stored, byte for byte, where today's writer stores something else."""

import json

import ixform


def test_a_big_endian_filter_in_v3_reads_as_it_was_written(tmp_path):
    delta = {"name": "numcodecs.delta", "configuration": {"astype": ">i2", "dtype": "<i4"}}
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [4],
        "data_type": "int32",
        "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": [delta, {"name": "bytes", "configuration": {"endian": "little"}}],
    }
    (tmp_path / "c").mkdir()
    (tmp_path / "zarr.json").write_text(json.dumps(metadata))
    (tmp_path / "c/0").write_bytes(bytes.fromhex("0001 0002 0129 fed6"))
    assert ixform.open(tmp_path).read().tolist() == [1, 3, 300, 2]
    ixform.open(tmp_path, "r+").append([5])
    assert ixform.open(tmp_path).read().tolist() == [1, 3, 300, 2, 5]
