"""Pickles that release 0.1 wrote. They name their files as if those lay in /pinned."""

import hashlib
import pickle
import pickletools
import struct
from pathlib import Path

import numpy as np
import pytest
import xarray

import ixform
from chains import assert_same
from pinned_files import SPARSE, TEMPERATURES, VALUES, write_files

PINNED = Path(__file__).with_name("old_pickles")


def relocate(pickled, old, new):
    """Replaces a folder in each path, and in the digests of those paths."""
    operations = list(pickletools.genops(pickled))
    ends = [position for *_, position in operations[1:]] + [len(pickled)]
    digests, result = {}, b""
    for (code, value, start), end in zip(operations, ends, strict=True):
        text = value.encode() if isinstance(value, str) else value
        if isinstance(text, bytes) and text.startswith(old):
            moved = new + text.removeprefix(old)
            for ending in b"", b"/":
                before, after = (hashlib.sha256(path + ending).digest() for path in (text, moved))
                digests[before] = after
        elif isinstance(text, bytes) and text in digests:
            moved = digests[text]
        else:
            result += b"" if code.name == "FRAME" else pickled[start:end]
            continue
        kind = pickle.BINUNICODE if isinstance(value, str) else pickle.BINBYTES
        result += kind + struct.pack("<I", len(moved)) + moved
    return result


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned").resolve()
    write_files(folder)
    return lambda name: pickle.loads(
        relocate((PINNED / f"{name}.pickle").read_bytes(), b"/pinned", bytes(folder))
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "astype": VALUES.astype("f4"),
        "concat": np.concatenate([VALUES, VALUES[::-1]]),
        "decode_cf": np.array(TEMPERATURES["one.nc"]),
        "downsample": np.int32([[6, 8], [18, 20]]),
        "full": np.full((2, 2), 1.5),
        "gaps": np.int32([1, 22]),
        "memory": np.arange(1, 4),
        "mixed": np.int16([3, -1, 9, 12]),
        "pad": np.pad(VALUES, 1, constant_values=7),
        "rescale": (VALUES * np.arange(4.0) + 1).astype("i2"),
        "runs": VALUES[[0, 1, 4, 5]],
        "stack": np.stack([VALUES, VALUES], 2),
        "store": np.int32([1, 2, 3]),
        "stored": VALUES[::2, [3, 1]],
        "strings": np.array(["a", "bc"], "T"),
        "windows": np.lib.stride_tricks.sliding_window_view(np.roll(VALUES, 1, 0), 2, 0),
        "writable": VALUES[0],
    }.items(),
)
def test_a_view_reads_what_it_read_and_pickles_again(load, name, expected):
    view = load(name)
    assert_same(view.read(), expected)
    assert_same(pickle.loads(pickle.dumps(view)).read(), expected)


def test_a_view_keeps_its_mode_and_its_refusals(load):
    load("writable").write(VALUES[0])
    with pytest.raises(OSError, match="read-only"):
        load("stored").write(0)
    with pytest.raises(ValueError, match="different"):
        load("mixed").decode_cf()


def test_groups_and_datasets_load(load):
    one, two = TEMPERATURES.values()
    assert load("group")["t"].read().tolist() == [3, -1]
    assert_same(load("decoded_group")["t"].read(), np.array(one))
    assert_same(load("joined_group")["t"].read(), np.array(one + two))
    assert_same(load("xarray")["t"].values, np.array(one))
    joined = load("mfdataset")["t"].variable
    assert joined[xarray.Variable(("a", "b"), [[3], [0]])].values.tolist() == [[3], [1.5]]
    assert_same(pickle.loads(pickle.dumps(joined)).values, np.array(one + two))


def test_sparse_views_ranges_and_transforms_load(load):
    assert_same(load("csr").read().toarray(), SPARSE[[1, 0]])
    assert ixform.from_array(np.arange(5))[load("ranges")].read().tolist() == [0, 1, 2]
    assert ixform.from_array(VALUES).apply(load("transform")).shape == (5, 2)
