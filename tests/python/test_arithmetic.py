"""Operators and ufuncs are lazy, and have NumPy's types and values."""

import itertools
import operator
import pickle

import numpy as np
import pytest
import xarray as xr

import ixform
from chains import assert_same, counting

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REALS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
EXACT = """negative positive absolute sign square invert logical_not floor ceil trunc rint isnan
    isinf isfinite sqrt add subtract multiply divide floor_divide remainder minimum maximum fmin
    fmax equal not_equal less less_equal greater greater_equal bitwise_and bitwise_or
    bitwise_xor left_shift right_shift logical_and logical_or logical_xor"""
ROUNDED = """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
    tanh arcsinh arccosh arctanh deg2rad rad2deg power hypot arctan2"""
MOST_ULPS = 4


def awkward(dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.array([False, True])
    if kind == "f":
        info = np.finfo(dtype)
        ends = [info.max, info.min, info.tiny, info.smallest_subnormal, np.inf, -np.inf, np.nan]
        return np.array([0, -0.0, 1, -1, 0.5, -2.5, 3, 0.1, 88.5, -100, 2000, *ends], dtype)
    info = np.iinfo(dtype)
    return np.array([0, 1, 2, 7, 64, info.max, info.min, *([-1, -3] if kind == "i" else [])], dtype)


def lazy(value):
    return ixform.from_array(value) if isinstance(value, np.ndarray) else value


def assert_within_ulps(actual, expected, ulps):
    assert actual.dtype == expected.dtype
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    spacing = np.abs(expected - np.nextafter(expected, 0))
    close = np.abs(actual - expected) <= ulps * np.maximum(spacing, np.spacing(expected * 0))
    assert (same | close).all(), (actual[~(same | close)], expected[~(same | close)])


def check(function, operands):
    try:
        expected = function(*operands)
    except (TypeError, ValueError, OverflowError):
        with pytest.raises((TypeError, ValueError, OverflowError)):
            function(*map(lazy, operands)).read()
        return
    actual = function(*map(lazy, operands)).read()
    if function.__name__ in ROUNDED.split() and expected.dtype.kind == "f":
        assert_within_ulps(actual, expected, MOST_ULPS)
    else:
        assert_same(actual, expected)


@pytest.mark.parametrize("name", f"{EXACT} {ROUNDED}".split())
def test_each_ufunc_agrees_with_numpy_on_every_type(name):
    function = getattr(np, name)
    for first in map(awkward, REALS):
        if function.nin == 1:
            check(function, [first])
            continue
        for second in map(awkward, REALS):
            check(function, [first[:, None], second])
        for number in True, 2, -1, 300, 0.5, 2**62, np.float32(3), np.int8(2):
            check(function, [first, number])
            check(function, [number, first])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_approximations_are_within_their_stated_ulps(dtype):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=20_000) * 10.0 ** rng.uniform(-12, 4, 20_000)
    values = np.concatenate([wide, np.arange(700) * np.pi / 2, rng.normal(1, 1e-3, 999)])
    values = values.astype(dtype)
    for function in np.exp, np.log, np.log2, np.log10, np.sin, np.cos, np.tanh, np.arctan:
        exact = function(values.astype(np.longdouble)).astype(dtype)
        assert_within_ulps(function(lazy(values)).read(), exact, MOST_ULPS)


def test_operators_work_from_either_side():
    a, b = counting((3, 4)) + 1, counting(4, "u1") + 1
    names = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"
    for name, (x, y) in itertools.product(names.split(), [(lazy(a), b), (a, lazy(b))]):
        function = getattr(operator, name)
        assert_same(function(x, y).read(), function(a, b))
        assert_same(function(3, lazy(b)).read(), function(3, b))
    assert (lazy(a) < 2**63).all() and (lazy(b) > -(2**70)).all()
    assert_same((-abs(~lazy(a))).read(), -abs(~a))
    assert_same((lazy(a).astype("f4") * 1j + 2).read(), a.astype("f4") * 1j + 2)


def test_where_and_clip():
    a = np.array([-3, np.nan, 0.5, 9], "f4")
    assert_same(ixform.where(lazy(a) > 0, lazy(a), 0).read(), np.where(a > 0, a, 0))
    assert_same(ixform.where([[1], [0]], 1, lazy(a)).read(), np.where([[1], [0]], 1, a))
    assert_same(lazy(a).clip(0, lazy(a[::-1])).read(), a.clip(0, a[::-1]))
    assert_same(lazy(counting(3, "u1")).clip(-5, 1).read(), np.array([0, 1, 1], "u1"))


def test_operands_are_matched_by_label(tmp_path):
    values = counting((3, 3))
    v = ixform.create(tmp_path, (3, 3), "i4", labels=["y", "x"], sync=False)
    v.write(values)
    assert_same((v - v.T).read(), values * 0)
    assert_same((v - v.max("x")).read(), values - values.max(1, keepdims=True))
    assert_same(np.gcd(v, v.T), values)
    assert (v[0] * v[:, 0]).labels == ("x", "y")
    with pytest.raises(ValueError, match=r'"x".*"y"'):
        v[None] + v.T
    with pytest.raises(ValueError, match=r'dimension 1 \("x"\)'):
        v + np.ones(4)


def test_nothing_is_read_until_asked_and_arrays_are_copied(tmp_path):
    v = ixform.create(tmp_path, 4, "i4", 2, sync=False)
    v.write([1, 2, 3, 4])
    weights = np.ones(4, "i4")
    with ixform.ReadStats() as stats:
        made = ixform.where(v == 2, np.hypot(v, v), v * weights).clip(0, 3)
        with pytest.raises(TypeError):
            (v > 1) - (v > 2)
    assert stats.chunks_decoded == 0
    weights[:] = 0
    assert made.read().tolist() == pytest.approx([1, 8**0.5, 3, 3])


def test_a_lazy_mask_selects_and_assigns(tmp_path):
    v = ixform.create(tmp_path, 6, "i4", 2, sync=False)
    v.write(counting(6))
    assert v[(v > 1) & (v != 4)].read().tolist() == [2, 3, 5]
    v[v % 2 == 0] = -1
    v[:2] += 10
    assert v.read().tolist() == [9, 11, -1, 3, -1, 5]
    assert 11 in v and 12 not in v


def test_an_operator_in_place_stores_only_in_a_writable_view():
    values = counting(3)
    v = lazy(values)
    v *= 2
    total = v + 1
    total += v
    assert values.tolist() == [0, 2, 4] and total.read().tolist() == [1, 5, 9]


def test_labels_hold_for_masks_and_against_xarray(tmp_path):
    v = ixform.create(tmp_path, (3, 3), "i4", labels=["y", "x"], sync=False)
    v.write(counting((3, 3)))
    assert v[(v > 5).T].read().tolist() == v[..., (v > 5).T].read().tolist() == [6, 7, 8]
    with pytest.raises(IndexError, match="labels"):
        v[v[0] > 0]
    with pytest.raises(ValueError, match="transpose"):
        v + xr.DataArray(np.ones((3, 3)), dims=("x", "y"))


def test_the_rest_of_numpy_works_on_the_values():
    a = counting((2, 3), "f8")
    v = lazy(a)
    for call in [
        lambda x: np.copysign(x, -1),
        lambda x: np.add(x, 1, dtype="f4"),
        lambda x: np.add.reduce(x),
        lambda x: np.mean(x, 0),
        lambda x: np.std(x, 1, ddof=1, keepdims=True),
        lambda x: np.clip(x, 1, 2),
        lambda x: np.nanmax(x, 0),
        lambda x: a.T @ x,
    ]:
        assert type(call(v)) is np.ndarray
        assert_same(call(v), call(a))
    assert (v + np.ma.masked_less(a, 1)).mask[0, 0]
    assert isinstance(v * xr.DataArray(a), xr.DataArray)
    with pytest.raises(TypeError, match="write"):
        np.add(a, 1, out=v)


def test_text_and_times_compare():
    days = np.array(["2020-01-01", "NaT", "2021-01-01"], "M8[D]")
    assert (lazy(days) > np.datetime64("2020-06")).read().tolist() == [False, False, True]
    assert (lazy(np.array(["a", "b"])) == "b").read().tolist() == [False, True]


def test_an_expression_saves_and_pickles_with_its_numbers(tmp_path):
    v = ixform.create(tmp_path / "a", 3, "f4", sync=False)
    v.write([1, 2, 3])
    made = ixform.where(v > 2, np.nan, v * 2.0 + np.float32(1)).clip(-np.inf, [9, 4, 9])
    made.save(tmp_path / "a.ixform.json")
    for again in ixform.open(tmp_path / "a.ixform.json"), pickle.loads(pickle.dumps(made)):
        assert_same(again.read(), np.array([3, 4, np.nan]))
    assert (v * 2).__dask_tokenize__() == (v * 2).__dask_tokenize__()
    assert (v * 2).__dask_tokenize__() != (v * 3).__dask_tokenize__()


def test_long_expressions_work_and_endless_ones_are_refused():
    total = v = lazy(np.ones(3))
    for _ in range(400):
        total = total + v
    assert total.read().tolist() == [401] * 3
    with pytest.raises(ValueError, match="limit"):
        for _ in range(300):
            v = v.max(0, keepdims=True)
    with pytest.raises(ValueError, match="limit"):
        for _ in range(40):
            total = total.sum(0, keepdims=True) + total.max(0, keepdims=True)
