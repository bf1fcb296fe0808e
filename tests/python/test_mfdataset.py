"""Many files as one dataset give what xarray gives when it joins them."""

import pickle
import subprocess
import sys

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
    urls = [f"{http.url}/{path.name}" for path in paths]
    served = ixform.open_mfdataset(urls, "time", drop_variables="edges", decode_times=False)
    assert served["time"].values.tolist() == [0, 24, 0, 0, 24, 48, 0] and "edges" not in served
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


def test_there_may_be_far_more_files_than_descriptors(paths):
    script = f"""
import resource, sys, ixform
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
joined = ixform.open_mfdataset({list(map(str, paths))} * 50, "time")
print(joined["t"][1, 6::7, 0].sum().item())
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"30150.0\n"
