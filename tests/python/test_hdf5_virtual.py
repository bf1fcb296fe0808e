"""Virtual datasets read as libhdf5 reads them, but a source that fails is an error."""

import random

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

import ixform
from chains import assert_same, counting, random_chain

_ = np.s_


def source(folder, name, values, **options):
    with h5py.File(folder / name, "w") as file:
        file.create_dataset("d", data=values, **options)
    return h5py.VirtualSource(name, "d", values.shape, maxshape=options.get("maxshape"))


def virtual(folder, layout, name="v.h5"):
    with h5py.File(folder / name, "w") as file:
        file.create_virtual_dataset("d", layout, fillvalue=-1)
    return folder / name / "d"


def assert_reads_as_h5py_does(path):
    with h5py.File(path.parent) as file:
        values = file["d"][...]
    whole = ixform.open(path)
    assert_same(whole.read(), values)
    for seed in range(40):
        view, expected = random_chain(random.Random(seed), whole, values)
        assert_same(view.read(), expected)
    return values


MAPPINGS = {
    "boxes and gaps": [(_[:2, 1:5, :], _[1:3, :4, :]), (_[3, :, 2], _[0, :, 0])],
    "interleaved": [(_[0::2], _[:2]), (_[1::2], _[2:])],
    "strided source": [(_[1:3, :3, :], _[::2, 1::2, :])],
    "lists": [(_[:, [0, 1, 4], :], _[:, [1, 3, 4], :])],
    "reshaped rows": [(_[:2, :3, :], _[1, :, :])],
    "reshaped wholly": [(_[:, :5, 1:4], _[:2, :, :])],
    "overlapping": [(_[...], _[...]), (_[1:3, 2:4, :], _[:2, :2, :])],
}


@pytest.mark.parametrize("name", MAPPINGS)
def test_mappings(tmp_path, name):
    layout = h5py.VirtualLayout((4, 6, 5), "i4")
    for i, (place, taken) in enumerate(MAPPINGS[name]):
        values = counting((4, 6, 5), [">i4", "i2"][i]) + 200 * i
        layout[place] = source(tmp_path, f"{i}.h5", values.astype([">i4", "i2"][i]))[taken]
    assert_reads_as_h5py_does(virtual(tmp_path, layout))


def test_other_types_are_converted_as_libhdf5_does(tmp_path):
    layout = h5py.VirtualLayout((3,), "i1")
    layout[:] = source(tmp_path, "0.h5", np.array([1.5, 300, -300]))
    assert ixform.open(virtual(tmp_path, layout)).read().tolist() == [1, 127, -128]


def create_mapped(path, space, name, source_space):
    properties = h5p.create(h5p.DATASET_CREATE)
    properties.set_virtual(space, name, b"d", source_space)
    with h5py.File(path, "w") as file:
        h5d.create(file.id, b"d", h5t.NATIVE_INT32, space, dcpl=properties)
    return path / "d"


def test_selections_that_are_no_products(tmp_path):
    source(tmp_path, "0.h5", counting((4, 6)))
    spaces = h5s.create_simple((5, 4)), h5s.create_simple((4, 6))
    for space, second in zip(spaces, [(2, 1), (1, 3)], strict=True):
        space.select_hyperslab((0, 0), (1, 1), block=(3, 2))
        space.select_hyperslab(second, (1, 1), block=(2, 2), op=h5s.SELECT_OR)
    spaces[0].select_hyperslab((4, 3), (1, 1), op=h5s.SELECT_OR)
    assert_reads_as_h5py_does(create_mapped(tmp_path / "v.h5", spaces[0], b"0.h5", spaces[1]))


def test_a_numbered_series_is_as_long_as_its_files(tmp_path):
    for i in range(3):
        source(tmp_path, f"part-{i}.h5", counting((2, 3)) + 10 * i)
    space = h5s.create_simple((0, 3), (h5s.UNLIMITED, 3))
    space.select_hyperslab((0, 0), (h5s.UNLIMITED, 1), (2, 1), (2, 3))
    path = create_mapped(tmp_path / "v.h5", space, b"part-%b.h5", h5s.create_simple((2, 3)))
    assert assert_reads_as_h5py_does(path).shape == (6, 3)
    (tmp_path / "part-1.h5").write_bytes(b"damaged")
    with pytest.raises(OSError, match=r"part-1\.h5"):
        ixform.open(path)


def test_unlimited_mappings_follow_their_sources(tmp_path):
    layout = h5py.VirtualLayout((2, 3), "i4", maxshape=(None, 3))
    for i in 0, 1:
        part = source(tmp_path, f"{i}.h5", counting((4, 3)) + 50 * i, maxshape=(None, 3))
        layout[i : h5s.UNLIMITED : 2] = part[: h5s.UNLIMITED]
    path = virtual(tmp_path, layout)
    assert assert_reads_as_h5py_does(path).shape == (8, 3)
    with h5py.File(tmp_path / "1.h5", "r+") as file:
        file["d"].resize((5, 3))
    view = ixform.open(path)
    assert view[9].read().tolist() == [0, 0, 0]
    with pytest.raises(OSError, match=r"0\.h5.*too short"):
        view[8].read()


FAULTS = {
    "missing": lambda folder: (folder / "1.h5").unlink(),
    "not an HDF5 file": lambda folder: (folder / "1.h5").write_bytes(b"damaged"),
    "cannot open it": lambda folder: h5py.File(folder / "1.h5", "w").close(),
    "elements for a place|too short": lambda folder: source(folder, "1.h5", counting(2)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_source_fails_only_the_reads_that_touch_it_at_any_depth(tmp_path, fault):
    inner, outer = h5py.VirtualLayout((3, 4), "i4"), h5py.VirtualLayout((3, 4), "i4")
    for row in range(3):
        inner[row] = source(tmp_path, f"{row}.h5", counting((3, 4))[row])
    outer[...] = h5py.VirtualSource("inner.h5", "d", (3, 4))
    paths = virtual(tmp_path, inner, "inner.h5"), virtual(tmp_path, outer)
    FAULTS[fault](tmp_path)
    for view in map(ixform.open, paths):
        assert_same(view[::2].read(), counting((3, 4))[::2])
        with pytest.raises(OSError, match=fault):
            view[1, 3].read()


def test_a_cycle_is_an_error(tmp_path):
    layout = h5py.VirtualLayout((3,), "i4")
    layout[:] = h5py.VirtualSource(".", "d", (3,))
    with pytest.raises(OSError, match="cycle"):
        ixform.open(virtual(tmp_path, layout)).read()


def test_many_sources_read_and_are_never_stale(tmp_path):
    layout = h5py.VirtualLayout((70, 2), "i4")
    for row in range(70):
        layout[row] = source(tmp_path, f"{row}.h5", counting((70, 2))[row])
    view = ixform.open(virtual(tmp_path, layout))
    assert_same(view.read(), counting((70, 2)))
    source(tmp_path, "69.h5", np.array([-5, -6], "i4"))
    assert view[69].read().tolist() == [-5, -6]
