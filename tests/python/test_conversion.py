"""One rule converts the values of a write, whichever way they come in."""

import datetime
import pickle

import cftime
import dask.array
import netCDF4
import numpy as np
import pytest
import xarray as xr

import ixform

PACKING = {"scale_factor": 0.5, "add_offset": 270.0, "_FillValue": -99}


def by_assignment(target, values):
    target[...] = values


def by_future(target, values):
    target.write_async(values).result()


def by_writer(target, values):
    with target.writer() as writer:
        writer[...] = values


def by_join(target, values):
    ixform.concat([target[:1], target[1:]])[...] = values


def by_append(target, values):
    shape = target.shape
    target.resize((0, *shape[1:]))
    try:
        target.append(values)
    finally:
        target.resize(shape)


def by_dask(target, values):
    if not isinstance(values, np.ndarray):
        return target.write(values)
    dask.array.store(dask.array.from_array(values, -1), target, lock=False, scheduler="sync")


@pytest.fixture(params=[by_assignment, by_future, by_writer, by_join, by_append, by_dask])
def write(request):
    return request.param


@pytest.fixture
def make(tmp_path):
    def create(dtype, values=None, shape=2, labels=None, fill_value=None, **attributes):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        shape = shape if values is None else np.shape(values)
        options = {"labels": labels, "attributes": attributes, "fill_value": fill_value}
        view = ixform.create(path, shape, dtype, sync=False, **options)
        if values is not None:
            view[...] = values
        return view

    return create


@pytest.mark.parametrize(
    ("dtype", "values", "stored"),
    [
        ("i2", np.array([-3, 32767]), [-3, 32767]),
        ("u1", np.array([255.0, -0.0]), [255, 0]),
        ("u8", [2**64 - 1, 1.0], [2**64 - 1, 1]),
        ("i8", [2**62 + 1, 2.0], [2**62 + 1, 2]),
        ("f4", np.array([0.1, np.inf]), [np.float32(0.1), np.inf]),
        ("f4", np.array([2**40 + 1, 0]), [2.0**40, 0]),
        ("f8", np.array([1 + 0j, 2]), [1, 2]),
        ("?", np.array([1, 0]), [True, False]),
        ("i4", np.array([1, 2], ">i2"), [1, 2]),
        ("U2", np.array(["é", "ab"], "U9"), ["é", "ab"]),
        ("T", np.array(["a", "\U0001f600"]), ["a", "\U0001f600"]),
        ("M8[D]", ["2026-01-02", "NaT"], [datetime.date(2026, 1, 2), None]),
        ("M8[D]", np.array([86400, 0], "M8[s]"), [datetime.date(1970, 1, d) for d in (2, 1)]),
    ],
)
def test_values_that_fit_are_stored(make, write, dtype, values, stored):
    target = make(dtype)
    write(target, values)
    assert target.read().tolist() == stored


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("i2", np.array([3, 70000])),
        ("u4", np.array([3, -1], "i4")),
        ("i8", np.array([3, 2**63], "u8")),
        ("i8", [3, 2**70]),
        ("i4", np.array([3, 0.5])),
        ("i4", np.array([3, np.nan])),
        ("f4", np.array([3, 1e300])),
        ("f2", np.array([3, 70000])),
        ("f8", np.array([3, 1j])),
        ("?", np.array([1, 2])),
        ("U2", np.array(["a", "abc"])),
        ("S2", np.array([b"a", b"abc"])),
        ("T", np.array(["a", "b\ud800"])),
        ("M8[D]", np.array([0, 3600], "M8[s]")),
        ("M8[ns]", np.array(["2026", "3000"], "M8[D]")),
        ("i8", np.array(["2026", "2027"], "M8[D]")),
        ("i4", np.array(["1", "2"])),
        ("i4", np.ma.array([3, 4], mask=[False, True])),
    ],
)
def test_any_other_loss_is_refused_before_anything_is_stored(make, write, dtype, values):
    target = make(dtype)
    with pytest.raises((ValueError, TypeError)):
        write(target, values)
    assert target.read().tolist() == np.zeros(2, dtype).tolist()


def test_the_error_names_the_value_and_its_place(make):
    values = np.array([[1, 2], [70000, 3]])
    for given in values, make("i8", values, _FillValue=2):
        with pytest.raises(ValueError, match=r"int64 70000 at \(1, 0\) is not a value of int16"):
            make("i2", shape=(2, 2), _FillValue=-1)[...] = given


def test_what_is_masked_is_stored_as_missing(make, write):
    values = np.ma.array([7, 70000], mask=[False, True])
    for target, stored in [(make("f4"), [7, np.nan]), (make("i2", _FillValue=-9), [7, -9])]:
        write(target, values)
        np.testing.assert_array_equal(target.read(), stored)


def test_masks_are_found_in_lists_and_alone(make):
    target = make("i2", shape=(2, 2), _FillValue=-9)
    target[...] = [np.ma.array([1, 2], mask=[True, False]), [3, 4]]
    target[1, 1] = np.ma.masked
    assert target.read().tolist() == [[-9, 2], [3, -9]]


def test_masks_are_found_in_what_is_not_an_array_yet(make, tmp_path):
    values = np.ma.array([7, 8], mask=[False, True])
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("t", "i2", "x", fill_value=-1)[:] = values
        for lazy in file["t"], dask.array.from_array(values):
            target = make("i2", _FillValue=-9)
            target[...] = lazy
            assert target.read().tolist() == [7, -9]


def test_a_list_of_views_keeps_its_meaning(make):
    packed, target = make("i2", [2, 4], **PACKING), make("f4", shape=(2, 2))
    target[...] = [packed, packed[::-1]]
    assert target.read().tolist() == [[271, 272], [272, 271]]


def test_labelled_values_are_matched_by_their_labels(make, write):
    numbers = [[1, 3], [2, 4]]
    for values in make("i4", numbers, labels=["x", "y"]), xr.DataArray(numbers, dims=["x", "y"]):
        target = make("i2", shape=(2, 2), labels=["y", "x"])
        write(target, values)
        assert target.read().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match='"z"'):
        write(target, make("i4", numbers, labels=["x", "z"]))


def test_a_label_that_the_values_lack_is_broadcast(make):
    target = make("i4", shape=(2, 2), labels=["y", "x"])
    target[...] = make("i4", [1, 2], labels=["y"])
    assert target.read().tolist() == [[1, 1], [2, 2]]


def test_a_view_takes_the_targets_packing_and_missing_value(make, write):
    other = make("i2", [292, -1], scale_factor=0.25, add_offset=200.0, _FillValue=-1)
    undecoded = xr.DataArray(other.read(), attrs=other.attributes)
    for values in other, other.decode_cf(), undecoded, ixform.from_array([273, np.nan]):
        target = make("i2", **PACKING)
        write(target, values)
        assert target.read().tolist() == [6, -99]
    plain = make("f8")
    write(plain, other)
    np.testing.assert_array_equal(plain.read(), [273, np.nan])


@pytest.mark.parametrize(
    ("value", "cause"), [(270.1, "cannot hold"), (1e6, "cannot hold"), (220.5, "missing")]
)
def test_a_value_that_the_packing_cannot_hold_is_refused(make, write, value, cause):
    with pytest.raises(ValueError, match=cause):
        write(make("i2", **PACKING), make("f8", [271, value]))


def test_an_array_holds_stored_numbers_and_floats_are_not_guessed_at(make, write):
    target = make("i2", **PACKING)
    write(target, np.array([2, 4]))
    assert target.decode_cf().read().tolist() == [271, 272]
    with pytest.raises(ValueError, match="packed"):
        write(target, np.array([271.0, 272.0]))


def test_a_view_holds_values_unless_it_is_raw(make):
    target = make("i2", **PACKING)
    target[...] = ixform.from_array([273, 275])
    assert target.read().tolist() == [6, 10]
    target[...] = target.raw()[::-1]
    with pytest.raises(ValueError, match="raw"):
        target[...] = target.raw() + 1
    target.raw()[...] = target.raw() + 1
    assert target.read().tolist() == [11, 7]


def test_times_take_the_targets_epoch(make, write):
    hours = make("f8", [0, 48], units="hours since 2026-02-01")
    undecoded = xr.DataArray([0, 48], attrs=hours.attributes)
    for values in hours, undecoded, np.array(["2026-02-01", "2026-02-03"], "M8[ns]"):
        target = make("i4", units="days since 2026-01-01")
        write(target, values)
        assert target.read().tolist() == [31, 33]
    with pytest.raises(ValueError):
        write(target, make("f8", [0, 12], units="hours since 2026-02-01"))


def test_other_units_are_refused(make, write):
    with pytest.raises(ValueError, match="degC"):
        write(make("f4", units="K"), make("f4", [1, 2], units="degC"))


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
def test_an_element_that_is_written_with_its_halo_gets_its_own_value(make, mode):
    values = np.arange(6 * 7).reshape(6, 7)
    for write in by_assignment, by_future, by_writer, by_join:
        target = make("i4", shape=(3, 4))
        write(target.pad([(1, 2), (2, 1)], mode), values)
        assert target.read().tolist() == values[1:4, 2:6].tolist()


def test_the_command_follows_the_same_rule(tmp_path, cli):
    target = ixform.create(tmp_path / "t", 2, "i2", attributes=PACKING)
    np.save(tmp_path / "n.npy", [6, -99])
    cli("write", "t", "--from", "n.npy")
    assert target.read().tolist() == [6, -99]
    np.save(tmp_path / "n.npy", [3, 70000])
    assert "70000" in cli("write", "t", "--from", "n.npy", status=1)
    assert target.read().tolist() == [6, -99]


NAT = np.iinfo("i8").min


def test_a_view_of_a_masked_array_keeps_what_is_missing(make):
    target = make("i2", **PACKING)
    for dtype in ("f4", "i2", "u8"):
        target[...] = ixform.from_array(np.ma.array([271, 5], dtype, mask=[0, 1]))
        assert target.read().tolist() == [2, -99]
    joined = ixform.concat([np.ma.array([1.0, 2], mask=[1, 0]), np.array([3.0])])
    np.testing.assert_equal(joined.read(), [np.nan, 2, 3])
    with pytest.raises(ValueError, match="masked"):
        ixform.from_array(np.ma.array([True, False], mask=[0, 1]))
    unmasked = np.ma.array([1, 2], mask=False)
    ixform.from_array(unmasked)[0] = 7
    assert unmasked.tolist() == [7, 2]


def test_a_view_of_a_data_array_keeps_its_dims_and_packing(make):
    given = xr.DataArray(np.array([[2, 4], [6, -99]], "i2"), dims=("x", "y"), attrs=PACKING)
    view, target = ixform.from_array(given), make("f4", shape=(2, 2), labels=["y", "x"])
    for values in (view, ixform.from_array(view)):
        target[...] = values
        np.testing.assert_equal(target.read(), [[271, 273], [272, np.nan]])
    view[0, 0] = 8
    assert given.values[0, 0] == 8


def test_dates_of_any_calendar_take_the_targets_epoch(make, write):
    dates = [cftime.Datetime360Day(2000, 2, 30), cftime.Datetime360Day(1999, 12, 30)]
    units = {"units": "days since 2000-01-01", "calendar": "360_day"}
    target = make("i4", labels=["t"], **units, _FillValue=-9)
    for values in (dates, xr.DataArray(dates, dims="t")):
        target[...] = 0
        write(target, values)
        assert target.read().tolist() == [59, -1]
    target[...] = np.ma.array(dates, mask=[1, 0])
    assert target.read().tolist() == [-9, -1]
    with pytest.raises(ValueError, match="calendar"):
        write(make("i4", units=units["units"]), dates)
    with pytest.raises(ValueError, match="no units"):
        write(make("i8"), dates)


def test_durations_take_the_targets_unit(make, write):
    for values, dtype, stored in [
        (np.array([48, "NaT"], "m8[h]"), "i8", [2, NAT]),
        ([datetime.timedelta(hours=12), datetime.timedelta(1)], "f4", [0.5, 1]),
        (make("i8", [24 * (2**53 + 1), NAT], units="hours"), "i8", [2**53 + 1, NAT]),
        (make("i8", [6, NAT], units="hours"), "f8", [0.25, np.nan]),
        (make("f8", [1, 2], units="weeks"), "i2", [7, 14]),
        (ixform.from_array(np.array([24, 72], "m8[h]")), "i2", [1, 3]),
    ]:
        target = make(dtype, units="days")
        write(target, values)
        assert target.read().tolist() == pytest.approx(stored, rel=0, abs=0, nan_ok=True)
    for values in (np.array([24, 25], "m8[h]"), make("f4", [24, 25], units="hours")):
        with pytest.raises(ValueError, match="cannot hold"):
            write(make("i8", units="days"), values)


@pytest.mark.parametrize("units", ["seconds", "days since 2000-01-01"])
def test_not_a_time_is_missing_in_counts_of_int64(make, units):
    big = 2**60 + 1
    times = make("i8", [[1, NAT, 3], [NAT, NAT, NAT], [big, big, big]], units=units)
    assert times.count(1).read().tolist() == [2, 0, 3]
    np.testing.assert_equal(times.mean(1, skipna=True).read(), [2, np.nan, float(big)])
    for name, skipped, passed_on in [
        ("min", [1, NAT, big], [NAT, NAT, big]),
        ("max", [3, NAT, big], [NAT, NAT, big]),
        ("sum", [4, 0, 3 * big], [NAT, NAT, 3 * big]),
    ]:
        assert getattr(times, name)(1, skipna=True).read().tolist() == skipped
        assert getattr(times, name)(1).read().tolist() == passed_on
    least = pickle.loads(pickle.dumps(times.min(1, skipna=True)))
    assert (least.attributes["units"], least.read()[0]) == (units, 1)
    assert times.raw().count().read() == 9


def test_a_scale_of_one_and_an_offset_of_zero_change_nothing(make):
    plain = make("i2", [1, 2], scale_factor=1.0, add_offset=0.0)
    assert (plain.mean().read(), plain.decode_cf().dtype) == (1.5, "f8")
    parts = [make("i2", [1], scale_factor=2.0, add_offset=0.0), make("i2", [2], scale_factor=2.0)]
    for order in (1, -1):
        assert ixform.concat(parts[::order]).decode_cf().read().tolist() == [2, 4][::order]


@pytest.mark.parametrize("is_buffered", [False, True])
def test_a_group_is_appended_to_by_the_same_rule(make, tmp_path, is_buffered):
    packed = make("i2", [2, -99], **PACKING)
    days = {"units": "days since 2000-01-01", "calendar": "noleap"}
    cases = {
        "views": ("f4", {}, [packed[0], packed[1]], [271, np.nan]),
        "dask": ("f4", {}, dask.array.ma.masked_array([1.0, 2], [1, 0]), [np.nan, 2]),
        "large": ("u8", {}, [2**64 - 1, 1], [2**64 - 1, 1]),
        "masked": (
            "i8",
            {"_FillValue": 0},
            np.ma.array([2**60 + 1, 5], mask=[0, 1]),
            [2**60 + 1, 0],
        ),
        "values": ("i2", PACKING, np.ma.array([271.0, 0], mask=[0, 1]), [2, -99]),
        "stored": ("i2", PACKING, [3, -99], [3, -99]),
        "dates": ("i4", days, [cftime.DatetimeNoLeap(2000, m, 1) for m in (2, 3)], [31, 59]),
    }
    group = ixform.create_group(tmp_path / "group", sync=False)
    for name, (dtype, attributes, _, _) in cases.items():
        group.create_array(name, 0, dtype, labels=["t"], attributes=attributes)
    steps = {name: case[2] for name, case in cases.items()}
    if is_buffered:
        with group.appender("t") as appender:
            appender.append(steps)
    else:
        group.append(steps, "t")
    for name, case in cases.items():
        np.testing.assert_equal(group[name].read().tolist(), case[3])


@pytest.mark.parametrize(("dtype", "missing"), [("i2", -1), ("f4", np.nan)])
def test_what_a_resize_adds_is_missing_whatever_the_fill_value(tmp_path, dtype, missing):
    options = {"chunks": (2, 2), "fill_value": 0, "attributes": {"_FillValue": missing}}
    view = ixform.create(tmp_path, (3, 3), dtype, sync=False, **options)
    view[2] = 5
    for shape in [(5, 4), (2, 7), (4, 7)]:
        old, expected = view.read(), np.full(shape, missing, dtype)
        kept = tuple(slice(min(pair)) for pair in zip(old.shape, shape, strict=True))
        expected[kept] = old[kept]
        np.testing.assert_equal(view.resize(shape).read(), expected)
    with pytest.raises(ValueError, match="fill_value"):
        view.resize((2**40, 7))
    assert view.resize((4, 8)).shape == (4, 8)


def test_a_new_array_with_only_a_missing_value_starts_missing(make):
    assert make("i2", missing_value=-9).read().tolist() == [-9, -9]


@pytest.mark.parametrize(("fill", "last"), [(None, 0), (-1, np.nan)])
def test_naming_the_dimensions_of_a_v2_array_leaves_its_zeros(tmp_path, fill, last):
    group = ixform.create_group(tmp_path, zarr_format=2)
    view = group.create_array("x", 3, "i4", chunks=2, fill_value=fill)
    view[:2] = [0, 1]
    group.consolidate()
    view.update_attributes({"_ARRAY_DIMENSIONS": ["t"]})
    np.testing.assert_equal(xr.open_zarr(tmp_path)["x"].values, [0, 1, last])
    np.testing.assert_equal(view.decode_cf().read(), [0, 1, last])


def test_a_change_of_a_packing_that_is_no_number_is_seen(make):
    view = make("i2", np.array([1, 2], "i2"), scale_factor=[1, 2])
    other = ixform.open(view.location, "r+").update_attributes({"title": "bands"})
    assert view.read().tolist() == [1, 2]
    other.update_attributes({"scale_factor": [1, 3]})
    with pytest.raises(OSError, match="scale_factor"):
        view.read()
