"""Many files as one dataset give what xarray gives when it joins them."""

import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr

import ixform
from chains import counting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def day(first, count, columns=3):
    times = np.datetime64("2001-01-01", "ns") + np.arange(first, first + count) * np.timedelta64(
        1, "D"
    )
    values = counting((2, count, columns), "f8") + 100 * first
    values[0, :, 0] = np.nan
    dataset = xr.Dataset(
        {
            "t": (("y", "time", "x"), values, {"units": "K"}),
            "edges": (("time", "side"), np.stack([times, times + np.timedelta64(1, "D")], 1)),
            "note": ("time", np.array(["ab" * (first + 1)] * count, str)),
            "code": ("time", np.array([b"c" * (first + 1)] * count, bytes)),
            "mask": ("x", counting(columns)),
        },
        {"time": ("time", times, {"bounds": "edges"}), "x": counting(columns)},
        {"title": "daily"},
    )
    dataset["time"].encoding = {"units": f"hours since 2001-01-{first + 1:02}", "dtype": "i4"}
    packing = {"scale_factor": 0.5 ** (first % 2), "add_offset": 100.0 * first, "_FillValue": -1}
    dataset["t"].encoding = {"dtype": "i2", **packing}
    return dataset


@pytest.fixture
def paths(tmp_path):
    for i, (first, count) in enumerate([(0, 2), (2, 1), (3, 3), (6, 1)]):
        day(first, count).to_netcdf(tmp_path / f"{i}.nc", unlimited_dims=["time"])
    return sorted(tmp_path.glob("*.nc"))


KEYS = [
    {},
    {"time": slice(None, None, -2), "x": 1},
    {"time": [6, 0, 4, 4], "y": [1, 0]},
    {"time": 2},
    {"time": slice(0, 0)},
    {"time": xr.DataArray([[5, 0], [2, 6]], dims=("p", "q")), "x": xr.DataArray([1, 2], dims="p")},
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_each_file_is_decoded_by_its_own_attributes(paths, key):
    theirs = xr.concat(map(xr.load_dataset, paths), "time", data_vars="minimal")
    ours = pickle.loads(pickle.dumps(ixform.open_mfdataset(paths, "time")))
    xr.testing.assert_identical(ours.isel(key), theirs.isel(key))
    assert "scale_factor" not in ours["t"].encoding


def test_patterns_options_and_servers(paths, http):
    raw = ixform.open_mfdataset(paths[0].parent / "*.nc", "time", mask_and_scale=False)
    assert raw["t"][1, :, 0].values.tolist() == [6, 9, 3, 18, 24, 30, 3]
    assert "scale_factor" not in raw["t"].attrs
    urls = [f"{http.url}/{path.name}" for path in paths]
    served = ixform.open_mfdataset(urls, "time", drop_variables="edges", decode_times=False)
    assert served["time"].values.tolist() == list(range(0, 168, 24)) and "edges" not in served
    assert served["t"][1, -1, 0].item() == 603
    with pytest.raises(FileNotFoundError, match="no file matches"):
        ixform.open_mfdataset(paths[0].parent / "*.h5", "time")


def test_files_are_stacked_along_a_new_dimension(tmp_path):
    parts = [xr.Dataset({"v": ("x", [i, 2.0])}, {"run": 10 * i, "x": [5, 6]}) for i in range(3)]
    for i, part in enumerate(parts):
        part.to_zarr(tmp_path / f"{i}.zarr")
    ours = ixform.open_mfdataset(tmp_path / "*.zarr", "run")
    xr.testing.assert_identical(ours, xr.concat(parts, "run", data_vars="all"))


CHANGES = {
    r"has shape \(2, 1, 4\), not \(2, 1, 3\)": lambda: day(2, 1, columns=4),
    "has the dimensions": lambda: day(2, 1).rename(y="lat"),
    "has no variable 't'": lambda: day(2, 1).drop_vars("t"),
    "decodes to .*, not float64": lambda: day(2, 1).assign(t=day(2, 1)["t"].astype(str)),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_file_that_differs_fails_only_the_reads_that_touch_it(paths, message):
    CHANGES[message]().to_netcdf(paths[1])
    joined = ixform.open_mfdataset(paths, "time")["t"]
    assert joined[1, [0, 6], 0].values.tolist() == [6, 603]
    with pytest.raises(ValueError, match=rf"1\.nc.*{message}"):
        joined.load()


def test_there_may_be_far_more_files_than_descriptors(tmp_path):
    for i in range(200):
        with h5py.File(tmp_path / f"{i}.nc", "w") as file:
            file.create_dataset("time", data=[i]).make_scale("time")
            file.create_dataset("t", data=[2 * i]).dims[0].attach_scale(file["time"])
    script = f"""
import resource, sys, ixform
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
print(ixform.open_mfdataset({str(tmp_path / "*.nc")!r}, "time")["t"].sum().item())
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"39800\n"


def test_chunks_and_preprocess_are_those_of_xarray(paths):
    def pick(one):
        return one[["t"]].isel(x=[2, 1]).assign(u=one["t"][0, :, 1] * 2).rename(y="level")

    theirs = xr.concat([pick(xr.load_dataset(path)) for path in paths], "time")
    ours = ixform.open_mfdataset(paths[0].parent / "*.nc", "time", preprocess=pick, chunks={})
    assert ours["t"].chunks == ((2,), (2, 1, 3, 1), (2,))
    xr.testing.assert_equal(ours, theirs)


def test_a_missing_value_in_quotes_is_left_to_xarray(tmp_path):
    xr.Dataset({"v": ("time", [1.0, -9.0])}).to_netcdf(tmp_path / "a.nc")
    with h5py.File(tmp_path / "a.nc", "r+") as file:
        file["v"].attrs["missing_value"] = "-9"
    assert ixform.open_mfdataset(tmp_path / "*.nc", "time")["v"].values.tolist() == [1, -9]


def test_a_signature_reaches_no_message_encoding_or_pickle(paths, http):
    url = f"{http.url}/{paths[0].name}?signature=hidden"
    with pytest.raises(ValueError, match="overlap") as raised:
        ixform.open_mfdataset([url, url], "time")
    assert "hidden" not in str(raised.value)
    for dataset in ixform.open_mfdataset([url], "time"), xr.open_dataset(url, engine="ixform"):
        assert b"hidden" not in pickle.dumps(dataset)
