"""Computed views, against NumPy, TensorStore and xarray."""

import io
import itertools
import pickle
import random
import warnings

import numpy as np
import pytest
import tensorstore as ts
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

import ixform
from chains import assert_same, counting, random_chain

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]
METHODS = ["stride", "mean", "min", "max", "median", "mode"]


def noise(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "fc":
        values = rng.normal(0, 30, shape) + 1j * rng.normal(0, 30, shape)
        return np.asarray(values if np.dtype(dtype).kind == "c" else values.real, dtype)
    if np.dtype(dtype).kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))


def downsampled(values, factors, method):
    if not values.size:
        return values[tuple(slice(None, None, factor) for factor in factors)]
    return ts.downsample(ts.array(values.copy()), list(factors), method).read().result()


def store(path, values, chunks, shards=None, **options):
    view = ixform.create(path, values.shape, values.dtype, chunks, shards, sync=False, **options)
    view.write(values)
    return view


def random_operation(rng, view, values):
    kinds = ["select", "astype", "rescale"]
    if values.ndim and values.size < 5000:
        kinds += ["pad", "roll", "windows", "downsample", "concat", "select"]
        kinds += ["expression", "anomaly", "reduce", "groupby"] if values.size else []
    kind, axis = rng.choice(kinds), rng.randrange(max(values.ndim, 1))
    if kind == "select":
        return random_chain(rng, view, values)
    if kind == "astype":
        dtype = rng.choice(["f4", "f8"] if values.dtype.kind == "f" else ["u1", "i2", "i8", "f4"])
        return view.astype(dtype), values.astype(dtype)
    if kind == "rescale":
        shape = [rng.choice([1, size]) for size in values.shape[axis:]]
        scale = rng.choice([3, 0.1, np.float32(0.7), counting(shape, "i2")])
        offset = rng.choice([0, -1.5, counting(shape, "f4")])
        return view.rescale(scale, offset), np.asarray(values * scale + offset)
    if kind == "pad":
        widths = [(rng.choice([0, 0, 1, 4]), rng.choice([0, 0, 2, 7])) for _ in values.shape]
        mode = rng.choice(MODES) if values.size else "constant"
        options = {"constant_values": (7, 9)} if mode == "constant" else {}
        return view.pad(widths, mode, **options), np.pad(values, widths, mode, **options)
    if kind == "roll":
        shift = rng.randint(-20, 20)
        return view.roll(shift, axis), np.roll(values, shift, axis)
    if kind == "windows":
        size = rng.randint(min(values.shape[axis], 1), min(values.shape[axis], 4))
        return view.windows(size, axis), sliding_window_view(values, size, axis)
    if kind == "expression":
        other, others = view.roll(1, axis), np.roll(values, 1, axis)
        return np.maximum(view, other) * 2 + other, np.maximum(values, others) * 2 + others
    if kind == "anomaly":
        return view - view.min(axis, keepdims=True), values - values.min(axis, keepdims=True)
    if kind == "reduce":
        name, axes = rng.choice(["sum", "max", "min"]), rng.choice([None, axis, (*{0, axis},)])
        return getattr(view, name)(axes), np.asarray(getattr(values, name)(axes))
    if kind == "groupby":
        keys = np.array([rng.randrange(4) for _ in range(values.shape[axis])])
        groups = [values.compress(keys == key, axis).max(axis) for key in np.unique(keys)]
        return view.groupby(keys, axis).max(), np.stack(groups, axis)
    if kind == "concat":
        back = (slice(None),) * axis + (slice(None, None, -2),)
        joined = np.concatenate([values, values[back]], axis)
        return ixform.concat([view, view[back]], axis), joined
    factors, method = [rng.choice([1, 2, 2, 3, 5]) for _ in values.shape], rng.choice(METHODS)
    return view.downsample(factors, method), downsampled(values, factors, method)


def random_stack(rng, view, values):
    for _ in range(rng.randint(1, 4)):
        view, values = random_operation(rng, view, values)
    return view, values


def assert_close(actual, expected):
    """TensorStore adds the floats of a block in an order that depends on their layout."""
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3, strict=True)


def test_random_stacks_agree_with_the_oracles(tmp_path):
    for grid in range(12):
        rng = random.Random(grid)
        shape = [rng.randint(1, 13) for _ in range(rng.randint(1, 3))]
        chunks = [rng.randint(1, 6) for _ in shape]
        shards = rng.choice([None, [2 * size for size in chunks]])
        values = counting(shape, rng.choice(["i2", "u1", "i4", "f4"]))
        stored = store(tmp_path / str(grid), values, chunks, shards)
        for _ in range(40):
            view, expected = random_stack(rng, stored, values)
            result = view.read()
            assert_close(result, expected)
            assert_same(pickle.loads(pickle.dumps(view)).read(), result)
            pieced, times = np.empty_like(result), np.zeros(result.shape, int)
            memory = max(result.nbytes // rng.randint(1, 9), 8)
            for key, block in view.blocks(memory):
                assert block.nbytes <= memory
                pieced[key] = block
                times[key] += 1
            assert_same(pieced, result)
            assert (times == 1).all()


def test_random_stacks_fetch_what_they_explain_once_even_when_split(tmp_path, http):
    values = counting((12, 10))
    store(tmp_path / "a", values, (4, 3))
    remote = ixform.open(f"{http.url}/a")
    for seed in range(60):
        view, _ = random_stack(random.Random(seed), remote, values)
        edges = [itertools.pairwise(np.cumsum([0, *sizes])) for sizes in view.split(4)]
        blocks = [view[tuple(slice(*e) for e in box)] for box in itertools.product(*edges)]
        for parts in [view], blocks:
            before = len(http.keys("/c/"))
            for part in parts:
                part.read()
            fetched = http.keys("/c/")[before:]
            assert len(fetched) == len(set(fetched)) == view.explain()["chunks_touched"]


def test_a_selection_reaches_only_the_chunks_that_it_needs(tmp_path):
    view = store(tmp_path, counting((100, 100)), (10, 10))
    for selected, chunks in [
        (view.astype("f4").rescale(np.arange(100))[5, ::50], 2),
        (view.pad(3, "reflect")[:13, :13], 1),
        (view.pad(3)[:3], 0),
        (view.roll(5, 1)[0, :10], 2),
        (view.windows(3, 0)[:9, 0], 2),
        (view.downsample((4, 4))[2, ::24], 4),
    ]:
        assert selected.explain()["chunks_touched"] == chunks
    assert view.astype("f8").explain()["bytes_decoded"] == 40_000
    assert view.downsample((3, 1)).split(100) == ((10, 10, 10, 4), (10,) * 10)


@pytest.mark.parametrize("source", NUMBERS)
def test_astype_and_rescale_have_numpys_bits(source):
    values = noise(100, source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for target in NUMBERS:
            fits = values.dtype.kind in "fc" and np.dtype(target).kind in "iu"
            given = np.abs(values).astype(source) if fits else values
            assert_same(ixform.from_array(given).astype(target).read(), given.astype(target))
            scale = np.array(3, target)
            assert_same(ixform.from_array(values).rescale(scale, 1).read(), values * scale + 1)
        for scale, offset in (0.1, 273.15), (2, 1), (3, 0.5), (True, 0):
            result = ixform.from_array(values).rescale(scale, offset).read()
            assert_same(result, values * scale + offset)


@pytest.mark.parametrize("value", [np.nan, np.inf, 128.0, -129.0])
def test_a_float_that_no_integer_holds_is_an_error(value):
    view = ixform.from_array(np.array([127.9, -128.9, value])).astype("i1")
    assert view[:2].read().tolist() == [127, -128]
    with pytest.raises(ValueError, match="is not a value of int8"):
        view.read()


def test_times_change_their_units():
    times = np.array(["1969-12-31T23:30", "NaT", "2020-02-29T12:00"], "M8[m]")
    for dtype in "M8[D]", "M8[ns]", "i8":
        assert_same(ixform.from_array(times).astype(dtype).read(), times.astype(dtype))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "f4", "f8"])
def test_downsampling_has_tensorstores_bits(tmp_path, dtype, method):
    values = noise((23, 41, 50), dtype)
    view = store(tmp_path, values, (5, 16, 7))
    for factors in (2, 2, 2), (3, 1, 4), (30, 5, 1):
        # TensorStore adds float32 in float32, which drifts.
        exact = values.astype("f8") if (dtype, method) == ("f4", "mean") else values
        expected = downsampled(exact, factors, method).astype(dtype)
        assert_same(view.downsample(factors, method).read(), expected)


def test_long_dimensions_are_read_by_runs(tmp_path):
    values = counting(300_000)
    view = store(tmp_path, values, 7000)
    for mode in MODES:
        for width in 100, 5000:
            assert_same(view.pad(width, mode).read(), np.pad(values, width, mode))
    rolled = np.roll(values, 123_456)
    assert_same(view.roll(123_456, 0).windows(3, 0).read(), sliding_window_view(rolled, 3))
    assert_same(view.roll(123_456, 0).downsample(7, "max").read(), downsampled(rolled, [7], "max"))


def test_a_huge_dimension_costs_nothing(tmp_path):
    huge = ixform.create(tmp_path, 10**12, "i2", 1000, fill_value=3)
    for view in [
        *(huge.pad(width, mode) for mode in MODES for width in (5, 10**11)),
        huge.roll(10**11, 0).windows(4, 0).roll(1, 0),
        huge.windows(3, 0).pad(1, "wrap"),
        huge.rescale(1.0).downsample(3),
        ixform.full(10**12, 3, "i2"),
    ]:
        pickled = pickle.dumps(view[1:])
        assert len(pickled) < 5000
        assert (pickle.loads(pickled)[2 * 10**11 :][:5].read() == 3).all()
    assert huge.roll(10**11 + 1, 0).windows(2, 0).explain()["chunks_touched"] == 10**9


def test_a_thousand_conversions_nest():
    view = ixform.from_array(np.zeros(3))
    for _ in range(1000):
        view = view.rescale(1, 1).roll(1, 0)
    assert pickle.loads(pickle.dumps(view)).read().tolist() == [1000] * 3


def test_only_views_that_move_indices_can_be_written(tmp_path):
    view = store(tmp_path, counting(6), 2)
    view.roll(2, 0)[:3] = [7, 8, 9]
    view.downsample(2, "stride")[1] = -1
    view.pad(1, "edge")[:2] = [5, 6]
    for refused, why in (view.astype("f4"), "astype"), (view.pad(1), "constant"):
        with pytest.raises(io.UnsupportedOperation, match=why):
            refused[...] = 0
    assert view.read().tolist() == [6, 1, -1, 3, 7, 8]


def test_labels_survive_and_name_bad_arguments(tmp_path):
    view = store(tmp_path, counting((4, 6)), (2, 2), labels=["y", "x"], attributes={"units": "K"})
    made = view.pad({"x": 1}).roll(1, "x").downsample({"y": 2}).astype("f4").windows(2, "x")
    assert (made.labels, made.shape, made.attributes) == (("y", "x", ""), (2, 7, 2), {"units": "K"})
    assert view.rescale(2).attributes == {}
    for bad in [
        lambda: view.pad(((0, 0), (-1, 0))),
        lambda: view.windows(7, "x"),
        lambda: view.downsample((1, 0)),
        lambda: view.rescale(np.ones(4)),
        lambda: view[:, :0].pad(1, "wrap"),
    ]:
        with pytest.raises(ValueError, match=r'dimension 1 \("x"\)'):
            bad()


PACKINGS = [
    ("i2", {"_FillValue": -1, "scale_factor": 0.01, "add_offset": 273.15}),
    ("i2", {"_FillValue": -1, "scale_factor": np.float32(0.01), "add_offset": np.float32(273.15)}),
    ("i4", {"scale_factor": np.float32(0.01), "add_offset": np.float32(3)}),
    ("i2", {"scale_factor": np.float32(0.01)}),
    ("i2", {"missing_value": 5}),
    ("i4", {"_FillValue": 5}),
    ("i1", {"_FillValue": -1, "_Unsigned": "true", "scale_factor": 0.5}),
    ("i1", {"_Unsigned": "true"}),
    ("f4", {"_FillValue": 0.1}),
    ("f4", {"scale_factor": 0.1}),
    ("u2", {}),
]


@pytest.mark.parametrize("kind", ["netcdf", "zarr2", "zarr3"])
def test_decode_cf_agrees_with_xarray(tmp_path, kind):
    raw = np.array([-1, 0.1, 5, 100, -100])
    variables = {}
    for i, (dtype, attributes) in enumerate(PACKINGS):
        values = raw.astype(dtype if dtype == "f4" else int).astype(dtype)
        variables[f"v{i}"] = "x", values, {"long_name": "kept", **attributes}
    if kind == "netcdf":
        xr.Dataset(variables).to_netcdf(tmp_path / "a", engine="netcdf4")
        expected = xr.load_dataset(tmp_path / "a", engine="netcdf4")
    else:
        for _, _, attributes in variables.values():
            attributes.update({k: v.item() for k, v in attributes.items() if hasattr(v, "item")})
        xr.Dataset(variables).to_zarr(tmp_path / "a", zarr_format=int(kind[-1]), consolidated=False)
        expected = xr.load_dataset(tmp_path / "a", engine="zarr", consolidated=False)
    group = ixform.open(tmp_path / "a")
    for name in variables:
        for decoded in group.decode_cf()[name], group[name].pad(1, "edge")[1:-1].decode_cf():
            assert_same(decoded.read(), expected[name].values)
            assert_same(pickle.loads(pickle.dumps(decoded)).decode_cf().read(), decoded.read())
            assert "long_name" in decoded.attributes and "scale_factor" not in decoded.attributes


def test_full_takes_any_type():
    assert ixform.full((2, 1), "ab", str).read().tolist() == [["ab"], ["ab"]]
    assert_same(ixform.full(3, np.nan, "f2").read(), np.full(3, np.nan, "f2"))
    assert ixform.from_array(np.array(["a"], "T")).pad(1).read().tolist() == ["", "a", ""]


@pytest.mark.parametrize(
    "text",
    [
        ".astype('f4')[1:].rescale(0.5, offset=[1, 2, 3, 4, 5, 6], dtype=np.float32).T",
        ".pad(((1, 0), (2, 3)), 'reflect').roll(-2, 'x').windows(2, axis=0)[::2]",
        ".pad((1, 2), constant_values=-1).downsample({'x': 3}, method='max').decode_cf()",
        ".groupby([2, 1, 2, 1], 'y').std(ddof=1).clip(1, None) * -2 ** 2 + 1",
        ".mean(('y',), skipna=True, keepdims=True) - np.hypot(v, v[0]) // 2 > -9",
    ],
)
def test_the_command_takes_the_same_steps(tmp_path, cli, text):
    view = store(tmp_path / "a", counting((4, 6)), (2, 2), labels=["y", "x"])
    cli("read", "a", text, "-o", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), eval(f"v{text}", {"v": view, "np": np}).read())


def test_the_command_names_a_bad_step(tmp_path, cli):
    store(tmp_path / "a", counting(4), 2)
    assert "roll: the axis is missing" in cli("read", "a", ".roll(1)", status=1)
    assert "at character 13" in cli("read", "a", ".roll(1, 0)[?]", status=1)
