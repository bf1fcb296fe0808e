"""Datasets select, reduce and join as xarray does, with cftime as the oracle for dates."""

import itertools
import pickle
import shutil

import cftime
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ixform

pytestmark = pytest.mark.filterwarnings("ignore")

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
CFTIME = xr.coders.CFDatetimeCoder(use_cftime=True)


def shown(group):
    return xr.open_dataset(group, engine="ixform", decode_times=CFTIME).load()


def assert_like(ours, theirs):
    ours = shown(ours)
    assert set(ours.variables) == set(theirs.variables)
    for name, variable in theirs.variables.items():
        xr.testing.assert_allclose(ours.variables[name].transpose(*variable.dims), variable)


def write_files(folder, rng, calendar, count=3):
    """Each has its own epoch, packing and direction. Returns what they hold together."""
    start = cftime.datetime(int(rng.integers(1600, 2400)), 11, 20, calendar=calendar)
    parts = []
    for i in range(count):
        hours = 1200 * i + np.sort(rng.choice(200, 9, replace=False)) * 6
        times = [start + pd.Timedelta(hours=int(hour)).to_pytimedelta() for hour in hours]
        values = rng.integers(0, 99, (9, 4, 3)) / 4
        values[rng.random(values.shape) < 0.2] = np.nan
        part = xr.Dataset(
            {"t": (("time", "lat", "site"), values), "height": ("lat", [1.0, 2, 3, 5])},
            {"time": times, "lat": [-30.5, 0, 10.25, 60], "site": ["b", "c", "a"]},
        )
        parts.append(part)
        stored = part.isel(lat=slice(None, None, -1), site=rng.permutation(3)) if i % 2 else part
        units = f"{rng.choice(['days', 'hours'])} since {times[int(rng.integers(9))]}"
        packing = {"dtype": "i2", "scale_factor": 0.25, "add_offset": float(i), "_FillValue": -99}
        encoding = {"t": packing, "time": {"units": units, "dtype": "f8"}}
        stored.to_netcdf(folder / f"{count - i}.nc", encoding=encoding)
    return xr.concat(parts, "time", data_vars="minimal")


@pytest.mark.parametrize("calendar", CALENDARS)
def test_random_steps_agree_with_xarray(tmp_path, calendar):
    rng = np.random.default_rng(CALENDARS.index(calendar))
    theirs = write_files(tmp_path, rng, calendar)
    ours = ixform.open_dataset(tmp_path / "*.nc", "time")
    assert_like(ours, theirs)
    times = theirs["time"].values
    for _ in range(4):
        first, last = sorted(rng.choice(times, 2))
        for key in (
            {"time": slice(str(first)[:10], str(last)[:7]), "site": ["a", "b"]},
            {"time": str(first)[:7], "lat": slice(*sorted(rng.uniform(-40, 70, 2)))},
            {"time": [last, first], "lat": 10.25, "site": "c"},
            {"time": first + (last - first) / 7, "lat": rng.uniform(-40, 70), "method": "nearest"},
        ):
            assert_like(ours.sel(**key), theirs.sel(**key))
    for name in "sum", "mean", "var", "std", "min", "max", "count":
        labels = [str(label) for label in rng.choice(["time", "lat", "site"], 2, replace=False)]
        wanted = getattr(theirs[["t"]], name)(labels)
        assert_like(getattr(ours[["t"]], name)(labels), wanted)
        key = rng.choice(["time.month", "time.year", "time.season", "time.dayofyear", "time.hour"])
        wanted = getattr(theirs[["t"]].groupby(str(key)), name)()
        assert_like(getattr(ours[["t"]].groupby(str(key)), name)(), wanted)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    "step",
    [
        lambda d: d,
        lambda d: d.isel(time=4, site=[2, 0]),
        lambda d: d[["t"]].groupby("time.season").count(),
        lambda d: d.mean("lat"),
    ],
)
def test_a_copy_means_the_same_to_xarray(tmp_path, step, zarr_format):
    theirs = step(write_files(tmp_path, np.random.default_rng(1), "noleap"))
    ours = step(ixform.open_dataset(tmp_path / "*.nc", "time"))
    ixform.copy(ours, tmp_path / "out.zarr", zarr_format=zarr_format, sync=False)
    copied = xr.open_zarr(tmp_path / "out.zarr", chunks=None)
    xr.testing.assert_allclose(copied.transpose(*theirs.dims), theirs.transpose(*theirs.dims))


def test_a_saved_dataset_opens_without_its_files(tmp_path):
    (tmp_path / "a").mkdir()
    theirs = write_files(tmp_path / "a", np.random.default_rng(2), "360_day", count=10)
    joined = ixform.open_dataset(tmp_path / "a/*.nc", "time")
    assert_like(pickle.loads(pickle.dumps(joined.mean("lat"))), theirs.mean("lat"))
    joined.save(tmp_path / "a/all.ixform.json")
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert_like(ixform.open(tmp_path / "b/all.ixform.json"), theirs)
    for i in range(1, 10):
        (tmp_path / f"b/{i}.nc").unlink()
    saved = ixform.open(tmp_path / "b/all.ixform.json")
    assert saved["t"].shape == (90, 4, 3)
    np.testing.assert_array_equal(saved["t"][:9].read(), theirs["t"][:9])


def test_ranges_follow_the_axis_and_wrap_round_a_longitude(tmp_path):
    coordinates = {"lat": np.float32([60.1, 45, 30]), "lon": [0.0, 90, 180, 270]}
    xr.Dataset(coords=coordinates).to_netcdf(tmp_path / "a.nc")
    grid = ixform.open_dataset(tmp_path / "a.nc")
    for ends in (40, 60.1), (60.1, 40):
        assert grid.sel(lat=slice(*ends))["lat"].shape == (2,)
    assert grid.sel(lon=slice(-100, 95))["lon"].read().tolist() == [270, 0, 90]
    assert grid.sel(lon=350, method="nearest")["lon"].read() == 0
    with pytest.raises(KeyError, match="the nearest is 45"):
        grid.sel(lat=44)


@pytest.mark.parametrize(
    ("axis", "ends", "wanted"),
    [
        (range(0, 60, 10), (40, 10), [10, 20, 30, 40]),
        (range(0, 60, 10), (70, 30), [30, 40, 50]),
        (range(0, 60, 10), (340, 10), [0, 10]),
        (range(-20, 40, 10), (350, 10), [-10, 0, 10]),
        ([0, 10, 20, 340, 350], (350, 10), [350, 0, 10]),
        (range(100, 301, 100), (310, 90), [100, 200, 300]),
        (range(0, 360, 30), (300, 30), [300, 330, 0, 30]),
        (range(0, 360, 90), (360, 0), [0, 90, 180, 270]),
    ],
)
def test_a_reversed_range_wraps_only_where_the_axis_does(tmp_path, axis, ends, wanted):
    xr.Dataset(coords={"lon": list(axis)}).to_netcdf(tmp_path / "a.nc")
    for step in 1, -1:
        grid = ixform.open_dataset(tmp_path / "a.nc").isel(lon=slice(None, None, step))
        assert grid.sel(lon=slice(*ends))["lon"].read().tolist() == wanted[::step]


def along(label, values):
    return xr.DataArray(values, dims=label)


@pytest.mark.parametrize(
    "step",
    [
        lambda d: d.sel(lat=along("p", [60, 0, 60]), site=along("p", ["a", "a", "c"])),
        lambda d: d.sel(lat=along("p", [59, 1]), method="nearest").mean("p"),
        lambda d: d.isel(time=along("p", [5, 0]), site=along("p", [0, 1]), lat=[3, 0, 1]),
        lambda d: d.isel(time=along("p", [5, 0]), site=along("q", [0, 1, 0])),
        lambda d: d.isel(lat=along("site", [3, 0, 1])),
    ],
)
def test_lists_with_labels_select_as_in_xarray(tmp_path, step):
    theirs = step(write_files(tmp_path, np.random.default_rng(3), "noleap", count=2))
    ours = step(ixform.open_dataset(tmp_path / "*.nc", "time"))
    assert ours["t"].labels == theirs["t"].dims
    assert set(shown(ours).coords) == set(theirs.coords)
    assert_like(pickle.loads(pickle.dumps(ours)), theirs)


def test_lists_that_do_not_pair_up_are_refused(tmp_path):
    write_files(tmp_path, np.random.default_rng(3), "noleap", count=1)
    data = ixform.open_dataset(tmp_path / "1.nc")
    for key in {"lat": along("p", [0]), "site": along("p", [0, 1])}, {"lat": along("site", [0])}:
        with pytest.raises(ValueError, match="both the size"):
            data.isel(key)
    with pytest.raises(ValueError, match="stands for several"):
        data.sel(time=along("p", [str(shown(data)["time"].values[0])[:4]]))
    with pytest.raises(IndexError, match="a mask along 'p'"):
        data.isel(site=along("p", [True, False, True]))


def test_the_coordinate_of_another_dataset_selects_by_its_meaning(tmp_path):
    theirs = write_files(tmp_path, np.random.default_rng(4), "360_day")
    ours = ixform.open_dataset(tmp_path / "*.nc", "time")
    times = ixform.open_dataset(tmp_path / "2.nc")["time"]
    assert_like(ours.sel(time=times), theirs.isel(time=slice(9, 18)))
    assert_like(ours.sel(time=times[1]), theirs.isel(time=10))
    assert_like(ours.sel(time=slice(times[1], times[3])), theirs.isel(time=slice(10, 13)))


def hour(i, **changes):
    data = {"t": (("time", "x"), [[i, i + 0.5]], {"units": "K"}), "gain": 1.0}
    return xr.Dataset(data, {"time": [i], "x": [0.1, 0.3], "level": 2.0}).assign(**changes)


def join_with(folder, odd):
    """The odd file is not among the samples."""
    for i in range(20):
        (odd if i == 1 else hour(i)).to_netcdf(folder / f"{i}.nc", engine="scipy")
    return ixform.open_dataset([folder / f"{i}.nc" for i in range(20)], "time")


@pytest.mark.parametrize(
    "odd",
    [
        hour(1, x=[0.1 + 2e-14, 0.3]),
        hour(1).isel(x=[1, 0]).transpose(),
        hour(1, t=hour(1)["t"].astype("f4").assign_attrs(units="kelvin")),
    ],
    ids=["rounding", "order", "spelling"],
)
def test_what_is_certain_is_aligned(tmp_path, odd):
    assert join_with(tmp_path, odd)["t"][:2].read().tolist() == [[0, 0.5], [1, 1.5]]


@pytest.mark.parametrize(
    ("odd", "name", "message"),
    [
        (hour(1, x=[0.1, 0.31]), "t", "has 0.31 at index 1"),
        (hour(1).drop_vars("x"), "t", "has no coordinate 'x'"),
        (hour(1, level=10.0), "t", "'level' .* differ"),
        (hour(1, t=hour(1)["t"].assign_attrs(units="degC")), "t", "degC"),
        (hour(1, gain=2.0), "gain", "'gain' .* differ"),
        (hour(1, snow=("time", [1.0])), "snow", "has no variable 'snow'"),
    ],
)
def test_other_differences_name_both_files(tmp_path, odd, name, message):
    with pytest.raises(ValueError, match=message) as raised:
        join_with(tmp_path, odd)[name].read()
    assert "/0.nc" in str(raised.value) and "/1.nc" in str(raised.value)


def test_a_variable_that_differs_keeps_each_files_value(tmp_path):
    for i in range(2):
        hour(i, gain=i + 1.0).to_netcdf(tmp_path / f"{i}.nc")
    gain = ixform.open_dataset(tmp_path / "*.nc", "time")["gain"]
    assert gain.labels == ("time",) and gain.read().tolist() == [1, 2]
    with pytest.raises(ValueError, match='no dimension "Time", but it has "time"'):
        ixform.open_dataset(tmp_path / "*.nc", "Time")
    with pytest.raises(ValueError, match=r"0\.nc and .*0\.nc overlap"):
        ixform.open_dataset([tmp_path / "0.nc"] * 2, "time")
    with pytest.raises(ValueError, match="concat_dim"):
        ixform.open_dataset(tmp_path / "*.nc")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_large_neighbours_hide_no_difference(tmp_path, dtype):
    def part(i, small):
        values = np.array([small, 1e20, 1e20], dtype)
        return hour(i, depth=("cell", values), t=(("time", "cell"), [values]))

    for i in range(2):
        part(i, i + 1).to_netcdf(tmp_path / f"{i}.nc")
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    assert joined["depth"][:, 0].read().tolist() == [1, 2]
    stored = ixform.copy(ixform.open_dataset(tmp_path / "0.nc")[["t"]], tmp_path / "a.zarr")
    stored.append(part(0, 1)[["t"]], "time")
    with pytest.raises(ValueError, match="other values of 't'"):
        stored.append(part(0, np.nextafter(1, 2, dtype=dtype))[["t"]], "time")


def test_bounds_are_compared_within_the_rounding_of_their_grid(tmp_path):
    for i in range(2):
        data = hour(i, edges=(("x", "side"), [[i * 2e-14, 0.2], [0.2, 0.4]]))
        data["x"].attrs["bounds"] = "edges"
        data.to_netcdf(tmp_path / f"{i}.nc")
    means = ixform.open_dataset(tmp_path / "*.nc", "time").mean("time")
    assert means["edges"].read().tolist() == [[0, 0.2], [0.2, 0.4]]


def test_flags_and_identifiers_keep_their_meaning(tmp_path):
    for i in range(20):
        flags = {"flag_meanings": "wet dry" if i == 1 else "dry wet"}
        number = np.array([2**60 + 1], "u8" if i == 19 else "i8")
        data = hour(i, state=("time", [0], flags), number=("time", number))
        data.to_netcdf(tmp_path / f"{i}.nc")
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    with pytest.raises(ValueError, match=r"/1\.nc: 'state' has the flag_meanings \"wet dry\""):
        joined["state"].read()
    with pytest.raises(ValueError, match="uint64, not int64"):
        joined["number"].read()


def test_bounds_with_units_have_the_calendar_of_their_coordinate(tmp_path):
    for i in range(2):
        units = {"units": f"days since {2000 + 8 * i}-01-01"}
        time = ("time", [1], {"calendar": "noleap", "bounds": "edges", **units})
        data = xr.Dataset({"edges": (("time", "side"), [[0, 2]], units)}, {"time": time})
        data.to_netcdf(tmp_path / f"{i}.nc")
        with netCDF4.Dataset(tmp_path / f"{i}.nc", "a") as file:
            file["edges"].units = units["units"]
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    stored = ixform.copy(ixform.open_dataset(tmp_path / "0.nc"), tmp_path / "a.zarr")
    for both in joined, stored.append(ixform.open(tmp_path / "1.nc"), "time"):
        assert both["edges"].read().tolist() == [[0, 2], [8 * 365, 8 * 365 + 2]]


def test_xarrays_booleans_are_booleans(tmp_path):
    parts = [hour(i, wet=(("time", "x"), [[True, i == 0]])) for i in range(2)]
    for i, part in enumerate(parts):
        part.to_netcdf(tmp_path / f"{i}.nc")
    theirs = xr.concat(parts, "time", data_vars="minimal")
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    assert (~joined["wet"]).read().tolist() == [[False, False], [False, True]]
    assert_like(joined.mean("time"), theirs.mean("time"))
    assert_like(ixform.open(tmp_path / "0.nc").sum("x"), parts[0].sum("x"))
    for i, (first, then) in enumerate(itertools.permutations([ixform.open, ixform.open_dataset])):
        stored = ixform.copy(first(tmp_path / "0.nc"), tmp_path / f"{i}.zarr")
        stored.append(then(tmp_path / "1.nc"), "time")
        xr.testing.assert_equal(xr.open_zarr(tmp_path / f"{i}.zarr")["wet"], theirs["wet"])


def test_durations_are_joined_in_the_shortest_unit(tmp_path):
    def hours(values):
        return np.array(values, "m8[h]").astype("m8[ns]")

    parts = []
    for i in range(12):
        step = 24 * i + (6 if i == 2 else 0)
        data = {"lag": (("step", "x"), hours([[step, "NaT"]])), "age": hours(step)}
        parts.append(xr.Dataset(data, {"step": hours([step])}))
        parts[-1].to_netcdf(tmp_path / f"{i}.nc")
    joined = ixform.open_dataset(tmp_path / "*.nc", "step")
    assert joined["step"][:4].read().tolist() == [0, 24, 54, 72]
    theirs = xr.concat(parts, "step", data_vars="all")
    xr.testing.assert_equal(shown(pickle.loads(pickle.dumps(joined))), theirs)


def test_nanoseconds_and_bounds_survive_a_change_of_epoch(tmp_path):
    for i, epoch in enumerate(["1970-01-01", "2021-01-01"]):
        attributes = {"units": f"nanoseconds since {epoch}", "bounds": "edges"}
        data = xr.Dataset(
            {"edges": (("time", "side"), [[0, 3]])}, {"time": ("time", [1], attributes)}
        )
        data.to_netcdf(tmp_path / f"{i}.nc", encoding={"time": {"_FillValue": -1}})
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    later = int(np.datetime64("2021", "ns").astype(int))
    assert joined["time"].read().tolist() == [1, later + 1]
    assert joined["edges"].read().tolist() == [[0, 3], [later, later + 3]]


def test_groups_below_are_joined_by_the_coordinates_above(tmp_path):
    for i in range(2):
        top = hour(i).isel(x=[i, 1 - i])
        top.to_netcdf(tmp_path / f"{i}.nc")
        top[["t"]].drop_vars(top.coords).to_netcdf(tmp_path / f"{i}.nc", "a", group="below")
    joined = ixform.open_dataset(tmp_path / "*.nc", "time")
    assert joined["below/t"].read().tolist() == [[0, 0.5], [1, 1.5]]


@pytest.mark.parametrize(
    "call",
    [
        lambda d: d[:10],
        lambda d: d.mean(0),
        lambda d: d.isel(0),
        lambda d: d.sel(x=object()),
        lambda d: d.groupby(d["x"]),
        lambda d: d.append([1], "time"),
        lambda d: ixform.open_dataset(d, 0),
    ],
)
def test_a_wrong_argument_gets_a_sentence(tmp_path, call):
    hour(0).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(TypeError, match=r"^[^\n]*, not [^\n]*$|not by a"):
        call(ixform.open_dataset(tmp_path / "a.nc"))
