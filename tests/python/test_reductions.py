"""Reductions agree with NumPy, share their work, and have the same bits on any threads."""

import pickle
import random

import numpy as np
import pytest

import ixform
from chains import assert_same, random_chain

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ["sum", "mean", "var", "std", "min", "max", "count", "any", "all"]


def store(path, values, chunks, **options):
    ixform.create(path, values.shape, values.dtype, chunks, sync=False, **options).write(values)
    return ixform.open(path)


def by_numpy(name, values, axis, skipna=False, **options):
    present = values == values
    if name == "count":
        return np.asarray(present.sum(axis, **options))
    if name in ("any", "all"):
        return np.asarray(getattr(values, name)(axis, where=present | (not skipna), **options))
    function = getattr(np, f"nan{name}" if skipna else name)
    expected = np.asarray(function(values, axis, **options))
    if values.dtype.kind not in "fc":
        return expected
    wide = values.astype(np.result_type(values, "f8"))
    return np.asarray(function(wide, axis, **options), expected.dtype)


def assert_close(actual, expected):
    if expected.dtype.kind not in "fc":
        return assert_same(actual, expected)
    tolerance = max(2 * np.finfo(expected.dtype).eps, 1e-11)
    np.testing.assert_allclose(actual, expected, tolerance, 1e-9, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "c8"])
def test_random_reductions_agree_with_numpy(tmp_path, dtype):
    rng = random.Random(dtype)
    values = np.random.default_rng(1).normal(20, 9, (7, 5, 70)).round(1).clip(0).astype(dtype)
    if values.dtype.kind in "fc":
        values[values.real > 36] = values[2] = np.nan
    stored = store(tmp_path, values, [rng.randint(1, size) for size in values.shape])
    for _ in range(80):
        view, array = random_chain(rng, stored, values) if rng.random() < 0.6 else (stored, values)
        name = rng.choice([n for n in NAMES if dtype != "c8" or n not in ("min", "max")])
        options = {"skipna": rng.random() < 0.5}
        if name in ("var", "std"):
            options["ddof"] = rng.choice([0, 1])
        if array.ndim and array.size and rng.random() < 0.3:
            axis = rng.randrange(array.ndim)
            keys = np.array([rng.randrange(-2, 3) for _ in range(array.shape[axis])])
            parts = [array.compress(keys == key, axis) for key in np.unique(keys)]
            expected = np.stack([by_numpy(name, part, axis, **options) for part in parts], axis)
            view = getattr(view.groupby(keys, axis), name)(**options)
        else:
            axes = tuple(d for d in range(array.ndim) if rng.random() < 0.6)
            options["keepdims"] = rng.random() < 0.3
            try:
                expected = by_numpy(name, array, axes, **options)
            except ValueError:
                with pytest.raises(ValueError, match="empty"):
                    getattr(view, name)(axes, **options)
                continue
            view = getattr(view, name)(axes, **options)
        view, expected = random_chain(rng, view, expected)
        assert_close(view.read(), expected)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too large to be read at once: 48 chunks of 288 K, give or take a hundredth."""
    values = np.random.default_rng(0).normal(288, 0.01, (96, 120, 150))
    path = tmp_path_factory.mktemp("large")
    return path, store(path, values, (4, 60, 150), labels=["time", "y", "x"]), values


MONTH = np.arange(96) // 4 % 12


def test_large_reductions_have_the_same_bits_on_any_threads_and_for_any_selection(large):
    path, _, values = large

    def make(threads):
        t = ixform.open(path, context=ixform.Context(threads=threads))
        return t.sum(), t.mean("time"), t.std((0, 2)), t.groupby(MONTH, "time").var()

    monthly = np.stack([values[month == MONTH].var(0) for month in range(12)])
    expected = np.asarray(values.sum()), values.mean(0), values.std((0, 2)), monthly
    for one, many, wanted in zip(make(1), make(7), expected, strict=True):
        result = one.read()
        np.testing.assert_allclose(result, wanted, 1e-9)
        assert_same(many.read(), result)
        if result.ndim:
            key = np.s_[..., [70, 3, 3]]
            assert_same(pickle.loads(pickle.dumps(many[key])).read(), result[key])


def count_decoded(work):
    with ixform.ReadStats() as stats:
        work()
    return stats.chunks_decoded


def test_work_is_shared(large):
    _, t, _ = large
    assert count_decoded((t * t + t).read) == 48
    assert count_decoded(t.mean("time")[:5].read) == 24
    assert count_decoded(t.groupby(MONTH, "time").mean()[3].read) == 4
    batch = [t.mean("time"), t.std("time"), t.max("time"), t.count("time")]
    assert count_decoded(lambda: ixform.read_batch(batch)) == 48


@pytest.mark.parametrize("kind", ["mean", "monthly"])
def test_a_reduction_in_an_expression_is_computed_once(large, tmp_path, kind):
    _, t, values = large
    if kind == "mean":
        view, expected = t - t.mean("time"), values - values.mean(0)
    else:
        monthly = np.stack([values[month == MONTH].mean(0) for month in range(12)])
        view, expected = t - t.groupby(MONTH, "time").mean()[MONTH], values - monthly[MONTH]
    result = np.empty(view.shape)
    assert count_decoded(lambda: view.read(result)) == 96
    np.testing.assert_allclose(result, expected, atol=1e-11)
    assert count_decoded(lambda: list(view.blocks(1 << 20))) == 96
    options = {"chunks": t.chunks, "memory": 4 << 20, "sync": False}
    assert count_decoded(lambda: ixform.copy(view, tmp_path / "a", **options)) == 96
    assert count_decoded(lambda: ixform.open(tmp_path / "a", "r+").write(view)) == 96
    assert count_decoded(abs(view).max().read) == 96


def test_operands_may_have_different_grids_and_formats(large, tmp_path):
    _, t, values = large
    np.save(tmp_path / "a.npy", values[::-1])
    other = store(tmp_path / "b", values.astype("f4"), (96, 7, 40))
    view = (t - ixform.open(tmp_path / "a.npy")) * other
    expected = (values - values[::-1]) * values.astype("f4")
    assert_same(view.read(), expected)
    assert_same(view[::-3, [90, 2, 50]].max(0).read(), expected[::-3, [90, 2, 50]].max(0))


def test_a_reduction_reports_as_it_goes(large):
    calls = []
    large[1].mean().read(progress=lambda done, total: calls.append((done, total)))
    assert calls == sorted(calls) and calls[-1] == (large[2].nbytes,) * 2


def test_a_float32_mean_does_not_drift():
    field = ixform.full((3000, 2000), 288.15, "f4")
    assert field.mean().read() == field.downsample(3000).read() == np.float32(288.15)


def test_keys_may_be_text_times_or_a_view():
    v = ixform.from_array(np.array([1, 2, 4]))
    for keys in ["b", "a", "b"], np.array([5, 1, 5], "M8[D]"), np.array([np.nan, 0, np.nan]):
        for given in keys, ixform.from_array(keys):
            grouped = v.groupby(given)
            assert grouped.sum().read().tolist() == [2, 5]
            assert_same(grouped.keys, np.unique(keys))


def test_bad_arguments_are_named(large):
    _, t, _ = large
    with pytest.raises((ValueError, IndexError), match="level"):
        t.mean("level")
    with pytest.raises((ValueError, IndexError), match="time"):
        t.mean((0, "time"))
    with pytest.raises(ValueError, match=r"keys.*time"):
        t.groupby([1, 2], "time")
    with pytest.raises(TypeError, match="sum"):
        ixform.from_array(np.array(["a"])).sum()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_remote_reduction_fetches_each_chunk_once_and_stops_at_a_damaged_one(
    tmp_path, http, threads
):
    store(tmp_path / "a", np.ones((40, 200, 200), "f8"), (1, 200, 200))
    t = ixform.open(f"{http.url}/a", context=ixform.Context(threads=threads))
    reduced = t.sum(0), t.groupby(np.arange(40) % 2).sum(), t - t.mean(0)
    assert (reduced[0].read() == 40).all()
    assert len(http.keys("/c/")) == 40
    (tmp_path / "a/c/1/0/0").write_bytes(b"damaged")
    for view in reduced:
        with pytest.raises((OSError, ValueError), match="c/1/0/0"):
            view.read()
