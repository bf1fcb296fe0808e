"""NumPy is the oracle for [], oindex and vindex."""

import random

import numpy as np
import pytest
import zarr

import ixform
from chains import assert_same, counting, random_step, select

LAYOUTS = {
    "v2": {"shape": (7, 9, 5), "chunks": (3, 2, 4), "zarr_format": 2, "dtype": "i4"},
    "v2-order-f": {
        "shape": (40, 6),
        "chunks": (7, 4),
        "zarr_format": 2,
        "order": "F",
        "dtype": "u2",
    },
    "v3-raw": {"shape": (4, 5, 3, 6), "chunks": (2, 2, 3, 4), "compressors": None, "dtype": "f8"},
    "sharded": {"shape": (9, 10, 7), "chunks": (2, 3, 2), "shards": (4, 6, 6), "dtype": "i8"},
    "sharded-1d": {"shape": (120,), "chunks": (7,), "shards": (28,), "dtype": "c8"},
}


def outcome(array, step):
    try:
        return select(array, *step)
    except (IndexError, ValueError) as error:
        return type(error)


def has_zero_step(key):
    terms = key if isinstance(key, tuple) else (key,)
    return any(isinstance(term, slice) and term.step == 0 for term in terms)


@pytest.mark.parametrize("name", LAYOUTS)
def test_4000_chains_agree_on_shape_type_values_and_errors(tmp_path, name):
    stored = zarr.create_array(tmp_path, **LAYOUTS[name])
    values = stored[...] = counting(stored.shape, stored.dtype)
    whole = ixform.open(tmp_path)
    errors = 0
    for seed in range(4000):
        rng = random.Random(f"{name} {seed}")
        view, array = whole, values
        for _ in range(rng.randint(1, 3)):
            step = random_step(rng, array.shape, faults=0.03)
            expected, actual = outcome(array, step), outcome(view, step)
            if isinstance(expected, type):
                # NumPy has no oindex, so nothing says which of two faults it would report.
                either = step[0] == "oindex" and has_zero_step(step[1])
                assert actual is expected or (either and isinstance(actual, type)), (seed, step)
                errors += 1
                break
            assert not isinstance(actual, type), (seed, step)
            view, array = actual, expected
        assert (view.shape, view.dtype) == (array.shape, array.dtype), seed
        assert np.array_equal(view.read(), array), seed
    assert 200 < errors < 2000


@pytest.mark.parametrize(
    "key",
    [1.0, "a", [1.5], [[0], [0, 1]], slice(1.0), slice(None, None, 0), (..., ...), 2**70, [2**70],
     np.array([]), (0, 0, 0), {0}, np.array([True]), ([0, 1], [0, 1, 2]), [None]],
    ids=repr,
)  # fmt: skip
def test_a_bad_key_raises_what_numpy_does(key):
    values = counting((3, 4))
    with pytest.raises((IndexError, TypeError, ValueError)) as expected:
        values[key]
    with pytest.raises(expected.type):
        ixform.from_array(values)[key]


@pytest.mark.parametrize(
    "key",
    [(), [], range(2), ((0, 1), (1, 2)), np.uint8(1), np.True_, np.array(1), slice(-(2**70), 2**70),
     slice(np.int8(1), None, 2**70), [True, False, True], [[]], np.broadcast_to([2], (4, 2))],
    ids=repr,
)  # fmt: skip
def test_an_unusual_key_gives_what_numpy_does(key):
    values = counting((3, 4))
    assert_same(ixform.from_array(values)[key].read(), values[key])
