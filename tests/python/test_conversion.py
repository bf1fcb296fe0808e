"""One rule converts the values of a write, whichever way they come in."""

import datetime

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
