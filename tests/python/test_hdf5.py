"""HDF5 reads as h5py reads it."""

import random

import h5py
import numpy as np
import pytest

import ixform
from chains import assert_same, counting, random_chain

SHAPE = (9, 10, 7)


def compact():
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_layout(h5py.h5d.COMPACT)
    return properties


LAYOUTS = {
    "contiguous": {},
    "compact": {"dcpl": compact()},
    "chunked": {"chunks": (2, 3, 4)},
    "filtered": {"chunks": (4, 3, 7), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"chunks": (4, 5, 7), "compression": "lzf"},
    "through the library": {"chunks": (4, 5, 7), "scaleoffset": 0},
    "first unlimited": {"chunks": (2, 3, 4), "maxshape": (None, 10, 20)},
    "middle unlimited": {"chunks": (2, 3, 4), "maxshape": (12, None, 7)},
    "all unlimited": {"chunks": (2, 3, 4), "maxshape": (None, None, None)},
}


@pytest.mark.parametrize(
    "file_options", [{}, {"libver": "latest"}, {"userblock_size": 1024}], ids=str
)
@pytest.mark.parametrize("name", LAYOUTS)
def test_random_chains_on_every_layout(tmp_path, name, file_options):
    with h5py.File(tmp_path / "f.h5", "w", **file_options) as file:
        dtype = "<i4" if "libver" in file_options else ">i4"
        dataset = file.create_dataset("g/d", SHAPE, dtype, fillvalue=-5, **LAYOUTS[name])
        dataset[:6] = counting((6, 10, 7))
        values = dataset[...].astype("i4")
    whole = ixform.open(tmp_path / "f.h5/g/d")
    assert_same(whole.read(), values)
    for seed in range(60):
        view, expected = random_chain(random.Random(seed), whole, values)
        assert_same(view.read(), expected)


@pytest.mark.parametrize("chunks", [None, (2,)])
@pytest.mark.parametrize("dtype", ["?", "u1", ">u8", "f2", ">f4", "c8", ">c16", "S4"])
def test_element_types(tmp_path, dtype, chunks):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", data=counting(5, dtype), chunks=chunks)
    expected = counting(5, np.dtype(dtype).newbyteorder("="))
    view = ixform.open(tmp_path / "f.h5/d")
    assert_same(view[[4, 1, 1]].read(), expected[[4, 1, 1]])
    assert_same(view[np.array([3, 2], "u1")].read(), expected[[3, 2]])


def test_scalars_strings_records_and_unallocated_data(tmp_path):
    records = np.array([(1, 2.5)], "i2,f8")
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["scalar"], file["records"], file["empty"] = 2.5, records, np.zeros((0, 3))
        file.create_dataset("text", data=["é", "", "abc"], dtype=h5py.string_dtype(), chunks=(2,))
        file.create_dataset("unwritten", (3,), "i2", fillvalue=4)
    group = ixform.open(tmp_path / "f.h5")
    assert group["scalar"].read() == 2.5
    assert group["empty"].read().shape == (0, 3)
    assert group["text"][::-1].read().tolist() == ["abc", "", "é"]
    assert group["unwritten"].read().tolist() == [4, 4, 4]
    assert_same(group["records"].read().view(records.dtype), records)


@pytest.mark.parametrize("length", [8, 4000])
def test_a_chunk_may_skip_filters(tmp_path, length):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        dataset = file.create_dataset(
            "d", data=counting(length), chunks=(4,), compression="gzip", shuffle=True
        )
        dataset.id.write_direct_chunk((4,), np.full(4, 9, "i4").tobytes(), filter_mask=3)
    assert ixform.open(tmp_path / "f.h5/d")[2:6].read().tolist() == [2, 3, 9, 9]


def test_groups_attributes_and_dimension_names(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["g/d"], file["g/time"] = counting((2, 3)), [10, 20]
        file["g"].attrs.update({"title": "é", "levels": [1.5, 2]})
        file["g/time"].make_scale()
        file["g/d"].dims[0].attach_scale(file["g/time"])
        file["g/d"].dims[1].label = "x"
    group = ixform.open(tmp_path / "f.h5")["g"]
    assert (list(group), group.attributes) == (["d", "time"], {"title": "é", "levels": [1.5, 2]})
    assert group["d"].labels == ("time", "x")
    with pytest.raises(FileNotFoundError, match="missing"):
        ixform.open(tmp_path / "f.h5/g/missing")


def test_it_is_read_only_but_copies_to_zarr(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("d", data=counting(SHAPE), chunks=(2, 3, 4))
    view = ixform.open(tmp_path / "f.h5/d")
    with pytest.raises(ValueError, match="HDF5 cannot be written"):
        view[0] = 1
    assert_same(ixform.copy(view, tmp_path / "z").read(), counting(SHAPE))


def test_damage_is_an_error(tmp_path):
    path = tmp_path / "f.h5"
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("d", data=counting(400), chunks=(100,), fletcher32=True)
        offset = dataset.id.get_chunk_info(1).byte_offset
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)
    with pytest.raises(OSError, match=r"chunk \(1,\).*checksum"):
        ixform.open(path / "d").read()
    path.write_bytes(content[:offset])
    with pytest.raises(OSError, match="truncated"):
        ixform.open(path / "d")


def test_links_stay_in_the_folder_of_the_file(tmp_path):
    (tmp_path / "inner").mkdir()
    for path in "outside.h5", "inner/beside.h5":
        with h5py.File(tmp_path / path, "w") as file:
            file["d"] = [1, 2]
    with h5py.File(tmp_path / "inner/f.h5", "w") as file:
        file["near"] = h5py.ExternalLink("beside.h5", "d")
        file["far"] = h5py.ExternalLink("../outside.h5", "d")
    assert ixform.open(tmp_path / "inner/f.h5/near").read().tolist() == [1, 2]
    with pytest.raises(PermissionError, match="outside"):
        ixform.open(tmp_path / "inner/f.h5/far")


def virtual_file(folder):
    layout = h5py.VirtualLayout((2, 3), "i4")
    for row in range(2):
        with h5py.File(folder / f"part{row}.h5", "w") as file:
            file["d"] = counting((2, 3))[row]
        layout[row] = h5py.VirtualSource(f"part{row}.h5", "d", (3,))
    with h5py.File(folder / "f.h5", "w") as file:
        file.create_virtual_dataset("d", layout)
    return folder / "f.h5/d"


def test_a_virtual_dataset_reads_and_a_missing_part_is_an_error(tmp_path):
    assert_same(ixform.open(virtual_file(tmp_path)).read(), counting((2, 3)))
    (tmp_path / "part1.h5").unlink()
    with pytest.raises(OSError, match=r"part1\.h5"):
        ixform.open(tmp_path / "f.h5/d").read()
