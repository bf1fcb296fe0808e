"""Text, records, array types and attributes of HDF5, against h5py."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import ixform

TEXT = h5py.string_dtype()
NAMES = ["", "é雪", "x" * 70_000, *(f"cell-{i}" for i in range(2997))]
LAYOUTS = {
    "contiguous": {},
    "gzip": {"chunks": True, "compression": "gzip", "shuffle": True},
    "lzf": {"chunks": True, "compression": "lzf"},
    "zstd": {"chunks": True, **hdf5plugin.Zstd()},
}


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


def test_strings_need_no_plugin_and_few_reads(tmp_path, http, layout):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", data=np.array(NAMES, TEXT), **layout)
    for root in tmp_path, http.url:
        view = ixform.open(f"{root}/f.h5/d")
        with ixform.ReadStats() as stats:
            assert view.read().tolist() == NAMES
        assert stats.requests < 100
        assert view[[2999, 1, 1, 0]].read().tolist() == [NAMES[i] for i in (2999, 1, 1, 0)]


def test_strings_that_were_never_written_are_the_fill_value(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", 6, TEXT, chunks=2, fillvalue="none")[2:4] = ["a", ""]
    assert (
        ixform.open(tmp_path / "f.h5/d").read().tolist() == ["none"] * 2 + ["a", ""] + ["none"] * 2
    )


def test_a_damaged_heap_of_strings_is_an_error(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["d"] = np.array(["abc", "de"], TEXT)
    whole = (tmp_path / "f.h5").read_bytes()
    heap = whole.index(b"GCOL")
    for offset in 0, 15, 16, 24, 31:
        damaged = bytearray(whole)
        damaged[heap + offset] ^= 0x40
        (tmp_path / "f.h5").write_bytes(damaged)
        with pytest.raises(OSError, match=r"heap .* is damaged"):
            ixform.open(tmp_path / "f.h5/d").read()


def test_fields_of_text_become_wide_enough_and_copy(tmp_path, layout):
    rows = [("CD4", 1.5, "é雪", 7), ("", -2.0, "a longer name", 8)] * 40
    dtype = [("a", TEXT), ("score", ">f4"), ("b", TEXT), ("count", "i2")]
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", data=np.array(rows, dtype), **layout)
    view = ixform.open(tmp_path / "f.h5/d")
    assert view[::-1].read().tolist() == rows[::-1]
    assert ixform.copy(view, tmp_path / "d.zarr").read().tolist() == rows


@pytest.mark.parametrize("base", ["<i2", ">f8"])
def test_an_array_type_adds_its_dimensions(tmp_path, layout, base):
    values = np.arange(40 * 2 * 3).reshape(40, 2, 3).astype(base)
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", 40, np.dtype((base, (2, 3))), **layout)[...] = values
        file.create_dataset("unwritten", 2, np.dtype((base, (3,))))
    group = ixform.open(tmp_path / "f.h5")
    np.testing.assert_array_equal(group["d"][::-7, 1, [2, 0]], values[::-7, 1, [2, 0]])
    assert group["unwritten"].read().tolist() == [[0] * 3] * 2


def test_attributes_keep_their_shapes_through_a_copy(tmp_path):
    attributes = {"matrix": [[1, 2, 3], [4, 5, 6]], "one": ["only"], "none": [], "flag": True}
    with h5py.File(tmp_path / "f.h5", "w") as file:
        dataset = file.create_dataset("d", data=[1])
        dataset.attrs.update(attributes)
        dataset.attrs["record"] = np.array((1, 2.5), [("a", "i4"), ("b", "f8")])
    view = ixform.open(tmp_path / "f.h5/d")
    expected = attributes | {"record": {"a": 1, "b": 2.5}}
    assert view.attributes == ixform.copy(view, tmp_path / "d.zarr").attributes == expected


def test_packing_may_be_given_in_lists_of_one(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["d"] = np.array([2, -1], "i2")
        file["d"].attrs.update(scale_factor=[0.5], add_offset=[1.0], _FillValue=[-1], units=["K"])
    decoded = ixform.open(tmp_path / "f.h5/d").decode_cf()
    np.testing.assert_array_equal(decoded.read(), [2.0, np.nan])


def test_a_raw_file_that_is_cut_short_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with h5py.File("f.h5", "w") as file:
        parts = [("a.bin", 2, 5), ("b.bin", 0, 11)]
        file.create_dataset("d", data=np.arange(8, dtype=">i2"), external=parts)
    view = ixform.open("f.h5/d")
    assert view.read().tolist() == list(range(8))
    (tmp_path / "b.bin").write_bytes((tmp_path / "b.bin").read_bytes()[:4])
    assert view[:2].read().tolist() == [0, 1]
    with pytest.raises(OSError, match=r"b\.bin is cut short"):
        view.read()


def test_damage_under_the_flag_of_a_swmr_writer_ends_in_an_error(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w", libver="latest") as file:
        file.create_dataset("d", data=[1, 2], maxshape=(None,))
        file.swmr_mode = True
        file.flush()
        left_by_a_crash = bytearray((tmp_path / "f.h5").read_bytes())
    left_by_a_crash[left_by_a_crash.rindex(b"OHDR") + 20] ^= 1
    (tmp_path / "g.h5").write_bytes(left_by_a_crash)
    with pytest.raises(OSError, match=r"g\.h5"):
        ixform.open(tmp_path / "g.h5/d").read()
