"""A dataset is appended to as one operation, at once or through a buffer."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import ixform

pytestmark = pytest.mark.filterwarnings("ignore")


def days(first, count):
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(first, first + count), "D")
    values = np.arange(first, first + count)[:, None] + np.array([0, 0.5, np.nan])
    edges = np.stack([times, times + pd.Timedelta("1D")], 1)
    dataset = xr.Dataset(
        {"t": (("time", "x"), values, {"units": "K"}), "edges": (("time", "side"), edges)},
        {"time": ("time", times, {"bounds": "edges"}), "x": [1, 2, 3]},
    )
    dataset["time"].encoding = {"units": f"hours since {times[0]}"}
    dataset["t"].encoding = {
        "dtype": "i2",
        "scale_factor": 0.5,
        "add_offset": first,
        "_FillValue": -99,
    }
    return dataset


@pytest.fixture(params=[2, 3])
def path(tmp_path, request):
    days(0, 3).to_zarr(tmp_path / "a.zarr", zarr_format=request.param)
    return tmp_path / "a.zarr"


def test_each_kind_of_dataset_is_converted_and_added_once(path, tmp_path):
    days(3, 2).isel(x=[2, 1, 0]).transpose().to_netcdf(tmp_path / "b.nc")
    step = {name: days(8, 1)[name].values[0] for name in ("time", "t", "edges")}
    archive = ixform.open(path, "r+", sync=False)
    for _ in range(2):
        archive.append(ixform.open(tmp_path / "b.nc"), "time")
        archive.append(ixform.open_dataset(tmp_path / "b.nc"), "time")
        archive.append(days(4, 3), "time").append(days(7, 1).isel(time=0), "time")
        archive.append(step, "time")
    xr.testing.assert_equal(xr.open_zarr(path, consolidated=True).load(), days(0, 9))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (days(3, 1).drop_vars("t"), "has no variable 't'"),
        (days(3, 1).assign(u=("time", [1])), "has no variable 'u'"),
        (days(3, 1).assign(x=[1, 2, 4]), "has 4 at index 2"),
        (days(3, 1).assign(t=days(3, 1)["t"].assign_attrs(units="degC")), "degC"),
        (days(3, 1).assign(t=days(3, 1)["t"] + 1e6), "int16"),
        (days(2, 2).assign(t=days(2, 2)["t"] + 1), "other values of 't'"),
        (dict(days(3, 1).assign(x=[1, 2, 4]).data_vars), "has 4 at index 2"),
        (days(-1, 1), "cannot follow"),
    ],
)
def test_what_does_not_fit_changes_nothing(path, steps, message):
    with pytest.raises(ValueError, match=message):
        ixform.open(path, "r+", sync=False).append(steps, "time")
    xr.testing.assert_equal(xr.open_zarr(path, consolidated=False).load(), days(0, 3))


def test_writers_that_race_add_each_step_once(path):
    def run(_):
        for day in range(3, 7):
            ixform.open(path, "r+", sync=False).append(days(day, 1), "time")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    xr.testing.assert_equal(xr.open_zarr(path).load(), days(0, 7))


@pytest.mark.parametrize("chunk", [4, 32])
def test_a_buffer_stores_each_chunk_once(chunk):
    stored = []

    class Counting(zarr.storage.MemoryStore):
        async def set(self, key, value, *rest):
            stored.append(key)
            await super().set(key, value, *rest)

    archive = ixform.create_group(Counting())
    archive.create_array("time", 0, "f8", chunks=chunk, labels=["time"])
    archive.create_array("u", (0, 5), "f4", chunks=(chunk, 5), labels=["time", "x"])
    field = np.empty(5, "f4")
    for _ in range(2):
        with archive.appender("time") as out:
            for step in range(64):
                field[:] = step + 1
                out.append({"time": step / 2, "u": field})
    assert archive["u"][:, 0].read().tolist() == list(range(1, 65))
    assert sum(key.startswith("u/c/") for key in stored) == 64 // chunk


def test_a_buffer_survives_a_wrong_step_and_is_stored_at_exit(tmp_path):
    script = """
import ixform, sys
archive = ixform.create_group(sys.argv[1])
archive.create_array("time", 0, "i4", chunks=100, labels=["time"])
out = archive.appender("time")
for step in 1, 2, 0, 2.5, 3:
    try:
        out.append({"time": step})
    except ValueError:
        print(step)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"]) == b"0\n2.5\n"
    assert ixform.open(tmp_path / "a/time").read().tolist() == [1, 2, 3]


def test_missing_times_and_durations_in_other_units_are_appended(tmp_path):
    def step(at, when, hours):
        values = {"when": np.array([when], "M8[ns]"), "lag": np.array([hours], "m8[h]")}
        return xr.Dataset({name: ("time", each) for name, each in values.items()}, {"time": [at]})

    steps = [step(0, "2021-01-01", 3), step(1, "NaT", 48), step(2, "2021-01-03", "NaT")]
    steps[0].to_zarr(tmp_path / "a", encoding={"lag": {"units": "hours"}})
    for later in steps[1:]:
        ixform.open(tmp_path / "a", "r+", sync=False).append(later, "time")
    stored = xr.open_zarr(tmp_path / "a", decode_timedelta=True)
    xr.testing.assert_equal(stored.load(), xr.concat(steps, "time"))
