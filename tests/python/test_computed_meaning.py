"""What numbers stand for survives computing with them, and each update is stored once."""

import datetime
import itertools
import pickle

import numpy as np
import pytest
import xarray as xr

import ixform
from chains import assert_same, counting

NAT = np.iinfo("i8").min


@pytest.fixture
def stored(tmp_path):
    names = itertools.count()

    def make(values, dtype=None, labels=None, **attributes):
        values = np.asarray(values, dtype)
        path = tmp_path / str(next(names))
        options = {"labels": labels, "attributes": attributes, "sync": False}
        view = ixform.create(path, values.shape, values.dtype, **options)
        view.raw().write(values)
        return view

    return make


def dates(view, unit="h"):
    return view.astype(f"M8[{unit}]").read().astype(str).tolist()


@pytest.mark.parametrize("indexer", [lambda v: v, lambda v: v.oindex, lambda v: v.vindex])
def test_an_update_under_a_lazy_mask_is_stored_once(stored, indexer):
    v = stored([1.0, 9, -5, 3])
    indexer(v)[v == v.max()] -= 8
    indexer(v)[v < 0, ...] *= -1
    assert v.read().tolist() == [1, 1, 5, 3]
    part = v[v > 4]
    part += 1
    v[v == 3] = part
    assert v.read().tolist() == [1, 1, 6, 6]


def test_a_member_of_a_group_is_updated_in_place(tmp_path):
    group = ixform.create_group(tmp_path)
    ixform.create(tmp_path / "t", 2, "i4", sync=False)
    group["t"] += 1
    with pytest.raises(TypeError, match="assigned"):
        group["t"] = group["t"] + 1
    assert group["t"].read().tolist() == [1, 1]


def test_numpy_moves_encoded_numbers_but_does_not_compute_with_them(stored):
    v = stored([1, 2, -9], "i2", scale_factor=0.5, _FillValue=-9)
    masked = np.ma.masked_less([1, 2, 3], 2)
    for refused in (
        np.nanmean,
        np.median,
        np.cumsum,
        lambda v: np.average([1, 2, 3], weights=v),
        lambda v: v * masked,
        lambda v: masked * v,
    ):
        with pytest.raises(ValueError, match="decode_cf"):
            refused(v)
        np.testing.assert_equal(refused(v.raw()), refused(v.read()))
    assert np.array_equal(v, [1, 2, -9])
    assert np.concatenate([v, np.flip(v)]).tolist() == [1, 2, -9, -9, 2, 1]


def test_xarray_reads_a_view_that_it_is_given(stored):
    assert type(xr.DataArray(stored([1, 2])).data) is np.ndarray


def test_shifted_and_chosen_times_keep_their_epoch(stored):
    time = stored([0, 5], "i8", units="days since 2000-02-01")
    lead = stored([24, 48], units="hours")
    for made, want in [
        (time + 1, [32, 37]),
        (2 + time - 1, [32, 37]),
        (time.clip(1, 4), [32, 35]),
        (ixform.where(time > 0, time, 2), [33, 36]),
        (np.maximum(time, np.datetime64("2000-02-03")), [33, 36]),
        (time - np.timedelta64(48, "h"), [29, 34]),
        (time + datetime.timedelta(days=1), [32, 37]),
        (time + lead, [32, 38]),
    ]:
        target = stored([0, 0], "i8", units="days since 2000-01-01")
        target.write(pickle.loads(pickle.dumps(made)))
        assert target.read().tolist() == want
    for plain in time - time[0], time * 2, time > 1, ixform.where(time, 1, 2):
        assert "units" not in plain.attributes
    assert (time - np.datetime64("2000-01")).read().tolist() == [31, 36]


@pytest.mark.parametrize(
    ("counts", "unit"),
    [([0, 25, NAT], "hours"), ([0, 25 / 24, np.nan], "days"), ([0, 9 * 10**13], "nanoseconds")],
)
def test_counted_times_are_their_dates(stored, counts, unit):
    time = stored(counts, units=f"{unit} since 2022-01-01")
    want = np.array(["2022-01-01T00", "2022-01-02T01", "NaT"][: len(counts)], "M8[h]")
    assert dates(time) == dates(time + 0) == want.astype(str).tolist()
    assert dates(time + 1)[2:] == dates(time.clip(0))[2:] == dates(time)[2:]
    assert dates(time, "D")[1] == "2022-01-02"
    for date in want[1], np.datetime64("2022-01-02"), datetime.datetime(2022, 1, 2, 1):
        for compare in np.equal, np.not_equal, np.less, np.greater_equal:
            assert_same(compare(time, date).read(), compare(want, np.datetime64(date)))


def test_times_that_are_no_dates_are_refused(stored):
    time = stored([0, 59], units="days since 2000-01-01", calendar="noleap")
    assert (time + np.timedelta64(1, "D")).attributes == time.attributes
    for refused in lambda: time.astype("M8[s]"), lambda: time == np.datetime64("2000-01-01"):
        with pytest.raises(ValueError, match="noleap"):
            refused()
    for other in "2000-01-01", object():
        with pytest.raises(TypeError, match="datetime64"):
            _ = time == other


def test_results_lie_where_their_operands_do(stored):
    def image(step):
        spacing = {"x": {"step": step, "origin": 1.0, "unit": "micrometer"}}
        place = {"geotransform": [5.0, step, 0, 9, 0, -1], "crs": "EPSG:32633"}
        return stored(counting((4, 4)), labels=["y", "x"], axis_spacing=spacing, **place)

    t = image(0.25)
    for made in t * 2, t.clip(1, 5), ixform.where(t > 3, t, 0), t - t.mean("x"), t + image(0.25):
        assert made.attributes == t.attributes
    assert (t[:, ::2] * 2).attributes["axis_spacing"]["x"]["step"] == 0.5
    assert (t + image(0.5)).attributes == {"crs": "EPSG:32633"}
    difference = (t[:, 1:] - t[:, :-1]).attributes
    assert difference["axis_spacing"]["x"]["step"] == 0.25 and "geotransform" not in difference


def test_numbers_computed_from_the_booleans_of_xarray_are_not_booleans(tmp_path):
    wet = ixform.create(tmp_path, 4, "i1", attributes={"dtype": "bool"}, sync=False)
    for made in wet.mean(), wet.groupby([0, 0, 1, 1]).sum(), wet.astype("f4"), wet.rescale(2):
        assert "dtype" not in made.attributes
    assert wet.max().attributes == {"dtype": "bool"}


def test_a_labelled_list_of_indices_labels_its_dimension(stored):
    monthly = stored(np.eye(2), labels=["month", "x"])
    month = stored([0, 1, 1], labels=["time"])
    assert monthly[month].labels == monthly.oindex[month].labels == ("time", "x")
    assert monthly.T[..., xr.DataArray([0, 1], dims="time")].labels == ("x", "time")
    assert monthly.vindex[:, month].labels == ("time", "month")


def test_a_view_of_one_number_formats_as_that_number(stored):
    v = stored([1, 2])
    assert f"{v.mean():.2f} {v.sum():3d} {v}" == f"1.50   3 {v!r}"


def test_complex_means_and_sums_of_durations_are_those_of_numpy():
    numbers = np.array([[np.inf, 1], [complex(1, np.nan), 2], [complex(0, -np.inf), 1j], [1, 2j]])
    with np.errstate(invalid="ignore"):
        want = numbers.mean(1)
    np.testing.assert_equal(ixform.from_array(numbers).mean(1).read().view("f8"), want.view("f8"))
    spans = np.array([[1, 2], [-1, -2], [5, "NaT"]], "m8[s]")
    v = ixform.from_array(spans)
    np.testing.assert_array_equal(v.sum(1).read(), spans.sum(1), strict=True)
    np.testing.assert_array_equal(v.mean(1).read(), spans.mean(1), strict=True)
    assert v.mean(1, skipna=True).read().astype(int).tolist() == [1, -1, 5]
    assert np.isnat(v[:0].mean().read())
