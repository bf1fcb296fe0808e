"""The backend gives what xarray's own Zarr backend does."""

import pickle

import h5py
import numpy as np
import pytest
import xarray as xr

import ixform
from chains import counting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=[2, 3])
def path(request, tmp_path):
    temperature = counting((6, 5, 4), "f4")
    temperature[0, 0] = np.nan
    dataset = xr.Dataset(
        {
            "t": (("time", "y", "x"), temperature, {"units": "K"}),
            "packed": (("y", "x"), temperature[0] / 2),
            "count": ("x", [0, 1, 2, 3]),
            "flag": ((), True),
        },
        {
            "time": np.arange("2020-01-01", "2020-01-07", dtype="M8[D]").astype("M8[ns]"),
            "x": ["a", "b", "c", "dd"],
            "height": ("y", np.linspace(0, 1, 5)),
        },
        {"title": "test"},
    )
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    encoding = {"t": {"chunks": (1, 2, 4)}, "packed": packed}
    dataset.to_zarr(tmp_path / "d.zarr", zarr_format=request.param, encoding=encoding)
    return tmp_path / "d.zarr"


def test_a_group_opens_as_with_the_zarr_engine(path):
    ours, theirs = (xr.open_dataset(path, engine=name) for name in ("ixform", "zarr"))
    points = {"time": xr.DataArray([5, 0, 2], dims="p"), "x": xr.DataArray([1, 3, 1], dims="p")}
    for key in {"y": [4, 0], "x": [2, 1, 1]}, points, {"time": slice(None, None, -2), "y": -1}, {}:
        xr.testing.assert_identical(pickle.loads(pickle.dumps(ours)).isel(key), theirs.isel(key))
    assert {k: v.dtype for k, v in ours.items()} == {k: v.dtype for k, v in theirs.items()}
    chunked = xr.open_dataset(path, engine="ixform", chunks={}, drop_variables="flag")
    assert chunked["t"].data.chunksize == (1, 2, 4) and "flag" not in chunked


def test_indexing_is_lazy(path, http):
    dataset = xr.open_dataset(f"{http.url}/d.zarr", engine="ixform")
    picked = dataset["t"].isel(
        time=xr.DataArray([5, 0], dims="p"), y=xr.DataArray([0, 4], dims="p")
    )

    def chunks():
        return [key for key in http.keys("/t/") if key[-1].isdigit()]

    assert not chunks()
    assert picked.values[:, 0].tolist() == [100, 16]
    assert len(chunks()) == 2


def test_dimension_scales_of_hdf5_become_coordinates(tmp_path):
    with h5py.File(tmp_path / "f.nc", "w") as file:
        file["v"], file["x"] = np.array([2, -1, 6], "i2"), [10, 20, 30]
        file["v"].attrs.update({"scale_factor": [0.5], "_FillValue": [-1]})
        file["x"].make_scale("x")
        file["v"].dims[0].attach_scale(file["x"])
    expected = xr.Dataset({"v": ("x", [1, np.nan, 3])}, {"x": [10, 20, 30]})
    xr.testing.assert_identical(xr.open_dataset(tmp_path / "f.nc", engine="ixform"), expected)


def test_encodings_are_those_of_the_zarr_engine(path, tmp_path):
    ours, theirs = (xr.open_dataset(path, engine=name)["t"] for name in ("ixform", "zarr"))
    for key in "chunks", "shards", "preferred_chunks", "dtype":
        assert ours.encoding[key] == theirs.encoding[key]
    ours.to_zarr(tmp_path / "again.zarr")
    assert xr.open_zarr(tmp_path / "again.zarr")["t"].encoding["chunks"] == (1, 2, 4)


def test_consolidated_metadata_saves_the_requests_for_members(path, http):
    xr.open_dataset(f"{http.url}/d.zarr", engine="ixform")
    assert http.keys("d.zarr/") and not http.keys("/t/")


def test_rectilinear_chunks_end_where_the_array_does(tmp_path):
    group = ixform.create_group(tmp_path / "g")
    group.create_array("r", (9,), "i4", chunks=([2, 4, 3],), labels=["z"]).resize((5,))
    assert xr.open_dataset(tmp_path / "g", engine="ixform", chunks={})["r"].chunks == ((2, 3),)


def test_an_attribute_of_one_value_is_no_list_in_a_file_without_netcdfs_marks(tmp_path):
    with h5py.File(tmp_path / "old.nc", "w") as file:
        file.attrs["realization"] = [1]
    assert xr.open_dataset(tmp_path / "old.nc", engine="ixform").attrs["realization"].shape == ()
