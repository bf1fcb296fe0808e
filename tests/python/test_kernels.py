"""The loops that have a quick way for some sizes or types give NumPy's bits in all of them."""

import itertools

import numcodecs
import numpy as np
import pytest
import tensorstore
import zarr

import ixform

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RANDOM = np.random.default_rng(0)


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


def test_every_float16_widens_and_every_tie_rounds_to_even():
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    widened = ixform.from_array(halves).astype("f4").read()
    np.testing.assert_array_equal(widened, halves.astype("f4"))
    finite = np.sort(halves[np.isfinite(halves)].astype("f4"))
    ties = np.r_[finite, (finite[1:] + finite[:-1]) / 2, 65520, 1e9, -np.inf, 1e-30].astype("f4")
    for values in ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf):
        assert_same_bits(ixform.from_array(values).astype("f2").read(), values.astype("f2"))
    assert np.isnan(ixform.from_array(widened).astype("f2").read()).sum() == 2046


@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("whole", ["i1", "u1", "i2", "i4", "u4", "i8", "u8"])
def test_a_cast_to_integers_takes_all_that_fits_and_no_more(real, whole):
    limits = np.iinfo(whole)
    edges = np.array([limits.min - 1, limits.min, limits.max, limits.max + 1], real)
    for value in np.r_[edges, np.nextafter(edges, 0), np.nextafter(edges, edges * 2)]:
        cast = ixform.from_array(np.r_[np.zeros(70, real), value]).astype(whole)
        if limits.min <= int(value) <= limits.max:
            assert cast.read()[-1] == int(value)
        else:
            with pytest.raises(ValueError, match="is not a value of"):
                cast.read()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_short_integers_divide_as_in_numpy(dtype):
    limits = np.iinfo(dtype)
    a = np.arange(limits.min, limits.max + 1).astype(dtype)
    b = np.r_[a[:3], a[-3:], np.arange(-3, 8), RANDOM.choice(a, 20)].astype(dtype)[:, None]
    assert_same_bits((ixform.from_array(a) // b).read(), a // b)
    assert_same_bits((ixform.from_array(a) % b).read(), a % b)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f8", "c16", "S3", "S24"])
def test_transposes_are_read_and_written_in_whole_and_ragged_tiles(dtype):
    values = RANDOM.integers(0, 99, (37, 3, 300)).astype(dtype)
    stored = ixform.create(ixform.MemoryStore(), values.shape, dtype, (37, 3, 290), codecs=[])
    for order, step in itertools.product(itertools.permutations(range(3)), (1, -1, 2)):
        view = stored.transpose(*order)[::step, :, ::step]
        expected = values.transpose(order)[::step, :, ::step]
        stored[...] = np.zeros_like(values)
        view[...] = expected.copy()
        assert_same_bits(stored.read().transpose(order)[::step, :, ::step], expected)
        assert_same_bits(view.read(), expected)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("method", ["mean", "max", "median", "mode"])
def test_blocks_of_any_size_downsample_as_in_tensorstore(dtype, method):
    values = RANDOM.integers(-5, 6, (19, 101, 3)).astype(dtype)
    for factors in (2, 2, 1), (1, 3, 3), (8, 8, 1), (4, 1, 1):
        for array, by in (values, factors), (values[..., 0], factors[:2]), (values[..., 0], (2, 4)):
            expected = tensorstore.downsample(tensorstore.array(array), by, method).read().result()
            found = ixform.from_array(array).downsample(by, method).read()
            np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_nan_is_the_mode_only_of_a_block_of_nothing_else():
    values = np.array([np.nan, np.nan, 2, 1] + [np.nan] * 4, "f4")
    np.testing.assert_array_equal(ixform.from_array(values).downsample([4], "mode"), [1, np.nan])


@pytest.mark.parametrize(
    "keys",
    [
        np.array([5, -128, 127, 5, 0, -128], "i1"),
        np.array([2**64 - 1, 0, 2**63, 0, 1, 2**63], "u8"),
        np.array([2**63 - 1, -(2**63), 0, -1, 0, -1], "i8"),
        np.array([np.nan, -0.0, 0.0, -np.inf, np.nan, 1.5], "f4"),
        np.array(["NaT", "1960-01-01", "2020-01-01", "NaT", "1960-01-01", "1970-01-01"], "M8[D]"),
    ],
    ids=lambda keys: keys.dtype.name,
)
def test_groups_are_in_the_order_of_numpys_unique(keys):
    values = 2.0 ** np.arange(6)
    expected = np.bincount(np.unique(keys, return_inverse=True)[1], values)
    np.testing.assert_array_equal(ixform.from_array(values).groupby(keys, 0).sum(), expected)


@pytest.mark.parametrize(
    "codec",
    [
        numcodecs.Delta("i4", "i2"),
        numcodecs.Delta("u1"),
        numcodecs.Delta("f4"),
        numcodecs.FixedScaleOffset(3.3, 7.1, "f4", "i2"),
        numcodecs.FixedScaleOffset(3.3, 7.1, "f8", "f4"),
    ],
    ids=repr,
)
def test_long_chunks_pass_a_filter_as_in_numcodecs(tmp_path, codec):
    values = (RANDOM.random(2_500) * 200).astype(codec.dtype)
    options = {"compressors": None, "filters": codec, "zarr_format": 2}
    array = zarr.create_array(tmp_path, data=values, **options)
    theirs = (tmp_path / "0").read_bytes()
    view = ixform.open(tmp_path, "r+")
    assert_same_bits(view.read(), array[...])
    view[...] = values
    assert (tmp_path / "0").read_bytes() == theirs


@pytest.mark.parametrize(
    ("codec", "first"),
    [(numcodecs.Delta("i4", "f4"), 2**24), (numcodecs.Delta("u2", "f2"), 2_000)],
    ids=repr,
)
def test_differences_add_up_in_a_type_that_holds_the_values(tmp_path, codec, first):
    values = (first + np.arange(100)).astype(codec.dtype)
    zarr.create_array(tmp_path, data=values, filters=codec, zarr_format=2)
    assert_same_bits(ixform.open(tmp_path).read(), values)


@pytest.mark.parametrize(
    ("codec", "value"),
    [
        (numcodecs.FixedScaleOffset(0, 0.1, "u1"), 255),
        (numcodecs.FixedScaleOffset(0, 1, "i4", "f2"), 70_000),
        (numcodecs.Delta("i8", "f4"), 2**40 + 1),
        (numcodecs.Delta("f4", "f2"), 70_000),
    ],
    ids=repr,
)
def test_a_value_that_would_spoil_its_chunk_is_refused(tmp_path, codec, value):
    values = np.array([10, 20, 30, 40], codec.dtype)
    zarr.create_array(tmp_path, data=values, filters=codec, zarr_format=2)
    view = ixform.open(tmp_path, "r+")
    with pytest.raises(ValueError, match="cannot be stored"):
        view[1] = value
    assert_same_bits(view.read(), values)
