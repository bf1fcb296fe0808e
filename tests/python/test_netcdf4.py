"""netCDF-4 files mean what they mean to the netCDF library and to xarray's own engine."""

import asyncio
import pickle

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import ixform
from chains import counting
from test_hdf5_files import descriptors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def path(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, size in {"time": None, "level": 2, "node": 3, "z": 4, "run": None}.items():
            file.createDimension(name, size)
        file.setncatts({"count": np.int16(3), "blank": "", "none": np.zeros(0, "f4")})
        file.setncattr_string("authors", ["a", "é"])
        file.createVariable("time", "f8", ("time",))[:] = [0, 1, 2]
        file.createVariable("level", "f4", ("level", "node"))[:] = counting((2, 3))
        file.createVariable("z", "i4", ("node", "z"))[:] = counting((3, 4))
        file.createVariable("kernel", "f4", ("time", "node", "node"))[:] = counting((3, 3, 3))
        file.createVariable("longest", "i2", ("run", "time"))[:] = counting((2, 5))
        file.createVariable("short", "f4", ("time", "level"), fill_value=-9)[:2] = [[5, 6]] * 2
        for dtype in "i1", "u2", "i8", "u8", "f4":
            file.createVariable(f"unfilled_{dtype}", dtype, ("time",), fill_value=False)[:2] = 1
        file.createVariable("names", str, ("time",))[:2] = np.array(["é", "bc"], object)
        file.createVariable("letters", "S1", ("node", "z"), fill_value=b"x")[:2] = b"a"
        packed = file.createVariable(
            "packed", "i2", ("z",), "zlib", complevel=3, chunksizes=(2,), fill_value=-1
        )
        packed[:] = [1, 2, 3, 4]
        packed.setncatts({"scale_factor": np.float32(0.01), "valid_range": np.array([0, 9], "i2")})
        group = file.createGroup("inner")
        group.createDimension("node", 3)
        group.createVariable("v", "f4", ("z", "node"))[:] = 2
        group.createGroup("deeper").answer = 42
    return tmp_path / "f.nc"


def assert_alike(ours, theirs):
    xr.testing.assert_identical(ours, theirs)
    assert list(ours.data_vars) == list(theirs.data_vars)
    for a, b in [(ours, theirs), *((ours[name], theirs[name]) for name in theirs.variables)]:
        types = [[(k, np.asarray(v).dtype) for k, v in each.attrs.items()] for each in (a, b)]
        assert types[0] == types[1]
        assert getattr(a, "dtype", None) == getattr(b, "dtype", None)


@pytest.mark.parametrize("options", [{}, {"decode_cf": False}, {"group": "/inner"}], ids=str)
def test_the_engine_gives_what_the_netcdf4_engine_does(path, options):
    with xr.open_dataset(path, engine="netcdf4", **options) as theirs:
        ours = xr.open_dataset(path, engine="ixform", **options)
        assert_alike(pickle.loads(pickle.dumps(ours)), theirs)


def test_the_library_has_the_conventions_too(path):
    # The netCDF library misreads a variable that is short along two dimensions, so it is no oracle.
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("corner", "i2", ("run", "time"), fill_value=-9)[:1, :2] = [[5, 6]]
    group = ixform.open(path)
    assert group["z"].labels == ("node", "z") and group["z"][2, 3].read() == 11
    assert group["level"].labels == ("level", "node")
    assert group["kernel"].labels == ("time", "", "")
    assert group["corner"].read().tolist() == [[5, 6, -9, -9, -9], [-9] * 5]
    assert group["packed"].decode_cf().dtype == "f4"


def test_stored_names_and_attributes_stay_as_they_are_in_hdf5(path):
    group = ixform.open(path)
    assert {"_nc4_non_coord_z", "node"} <= set(group)
    assert group["_nc4_non_coord_z"].shape == (3, 4) and group["node"].shape == (3,)
    assert group.attributes["count"] == [3] and "_NCProperties" in group.attributes


def test_encodings_carry_over_to_a_new_file(path, tmp_path):
    ours = xr.open_dataset(path, engine="ixform")
    ours[["packed", "short"]].to_netcdf(tmp_path / "again.nc")
    with xr.open_dataset(path) as theirs, xr.open_dataset(tmp_path / "again.nc") as again:
        assert ours.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]
        for name in "packed", "z":
            wanted = theirs[name].encoding
            assert {key: ours[name].encoding[key] for key in wanted} == wanted
        assert again["packed"].encoding["complevel"] == 3


@pytest.mark.parametrize("group", [None, "inner"])
def test_trees_and_groups(path, group):
    ours, theirs = (
        xr.open_groups(path, engine=name, group=group) for name in ("ixform", "netcdf4")
    )
    assert list(ours) == list(theirs)
    for name, dataset in theirs.items():
        xr.testing.assert_identical(ours[name], dataset)
        dataset.load().close()
    with xr.open_datatree(path, engine="ixform", group=group) as tree:
        assert tree["deeper" if group else "inner/deeper"].attrs == {"answer": 42}


def test_closing_gives_back_the_descriptor_and_loading_can_be_awaited(path):
    with xr.open_dataset(path, engine="ixform") as dataset:
        assert descriptors(path.parent) == 1
    assert descriptors(path.parent) == 0
    assert asyncio.run(dataset["z"].isel(node=[2], z=1).load_async()).values.tolist() == [9]


def test_plain_hdf5_gets_phony_dimensions(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["a"], file["b"], file["c"] = counting(3), counting((3, 3)), counting((2, 3))
    with xr.open_dataset(tmp_path / "f.h5", engine="netcdf4") as theirs:
        assert_alike(xr.open_dataset(tmp_path / "f.h5", engine="ixform"), theirs)
    with h5py.File(tmp_path / "f.h5", "r+") as file:
        file["g/d"] = counting(7)
        file["g/d"].attrs["matrix"] = counting((2, 3), "u1")
    tree = xr.open_datatree(tmp_path / "f.h5", engine="ixform")
    np.testing.assert_array_equal(tree["g/d"].attrs["matrix"], counting((2, 3), "u1"), strict=True)


def test_a_member_that_cannot_be_read_is_left_out_with_a_warning(path):
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("ragged", file.createVLType("i4", "row"), ("z",))
    with pytest.warns(RuntimeWarning, match="'ragged' is left out.*variable length"):
        dataset = xr.open_dataset(path, engine="ixform")
    assert "ragged" not in dataset and "packed" in dataset
