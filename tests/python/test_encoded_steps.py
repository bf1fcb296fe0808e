"""A step on an encoded array keeps the meaning of its numbers, or is refused."""

import itertools

import numpy as np
import pytest

import ixform
from chains import assert_same

PACKED = {"_FillValue": -1, "scale_factor": 0.5, "add_offset": 270.0}
ENCODINGS = [PACKED, {"missing_value": -1}, {"_Unsigned": "true"}, {"scale_factor": -2.0}]
STEPS = {
    "roll": lambda v: v.roll(1, 0),
    "windows": lambda v: v.windows(2, 0),
    "reflect": lambda v: v.pad(1, "reflect"),
    "join": lambda v: ixform.concat([v, v[::-1]]),
    "stride": lambda v: v.downsample(2, "stride"),
    "widen": lambda v: v.astype("f8"),
    "min": lambda v: v.downsample(2, "min"),
    "median": lambda v: v.downsample(3, "median"),
    "blocks": lambda v: v.downsample(2),
    "rescale": lambda v: v.rescale(2),
    "add": lambda v: v + 1,
    "compare": lambda v: v > 0,
    "clip": lambda v: v.clip(0, 5),
    "mean": lambda v: v.mean(),
    "count": lambda v: v.count(),
    "groups": lambda v: v.groupby([0, 0, 1, 1, 1, 0]).max(),
}


@pytest.fixture
def encoded(tmp_path):
    names = itertools.count()

    def make(attributes):
        path = tmp_path / str(next(names))
        view = ixform.create(path, 6, "i2", attributes=attributes, sync=False)
        view.raw().write([4, -1, 2, -8, 6, 6])
        return view

    return make


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("attributes", ENCODINGS, ids=str)
def test_a_step_commutes_with_decoding_or_names_the_ways_out(encoded, attributes, step):
    view = encoded(attributes)
    try:
        made = STEPS[step](view)
    except ValueError as error:
        assert "decode_cf" in str(error) and "raw" in str(error)
        assert step not in ("roll", "windows", "reflect", "join", "stride")
        return
    np.testing.assert_array_equal(made.decode_cf().read(), STEPS[step](view.decode_cf()).read())


def test_raw_gives_the_stored_numbers(encoded):
    raw = encoded({**PACKED, "long_name": "t"}).raw()
    assert raw.attributes == {"long_name": "t"}
    assert int(raw.decode_cf().sum()) == 9


def test_padding_is_missing(encoded):
    assert np.isnan(encoded(PACKED).pad(1).decode_cf().read()[[0, -1]]).all()
    for refused in (
        lambda: encoded({"scale_factor": 2.0}).pad(1),
        lambda: encoded(PACKED).pad(1, constant_values=0),
    ):
        with pytest.raises(ValueError, match="decode_cf"):
            refused()


def test_arrays_that_are_encoded_differently_join_only_once_decoded(encoded):
    for other in {**PACKED, "scale_factor": 0.25}, {**PACKED, "_FillValue": 2}, {}:
        views = encoded(PACKED), encoded(other)
        for join in ixform.concat, ixform.stack:
            with pytest.raises(ValueError, match=r"decode_cf.*raw"):
                join(views)
        assert ixform.concat([view.raw() for view in views]).shape == (12,)


def test_an_unclear_encoding_is_not_taken_for_none(encoded):
    view = encoded({"scale_factor": [1, 2]})
    for step in lambda: view + 1, lambda: view.pad(1), lambda: view.downsample(2, "max"):
        with pytest.raises(ValueError, match="scale_factor"):
            step()


def test_numpy_is_refused_too(encoded):
    for function in np.mean, np.add.reduce, np.cbrt, np.spacing:
        with pytest.raises(ValueError, match="decode_cf"):
            function(encoded(PACKED))


def test_times_combine_only_if_they_count_from_one_epoch(encoded):
    days = encoded({"units": "days since 2000-01-01"})
    assert not (days - encoded({"units": "days since 2000-1-1 00:00"})).any()
    with pytest.raises(ValueError, match="2001"):
        days - encoded({"units": "days since 2001-01-01"})


def test_rescale_computes_in_the_type_that_is_asked_for():
    bright = ixform.from_array(np.array([200], "u1"))
    assert_same(bright.rescale(2, dtype="f4").read(), np.array([400], "f4"))
    assert_same(bright.rescale(bright, dtype="i4").read(), np.array([40_000], "i4"))
