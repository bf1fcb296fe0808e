"""Mosaics, against tiles that are painted one after another."""

import pickle
import random

import numpy as np
import pytest

import ixform
from chains import assert_same, counting, random_chain


def paint(tiles, origins, shape, fill):
    margin = 40
    canvas = np.full([n + 2 * margin for n in shape], fill, tiles[0].dtype)
    for tile, origin in zip(tiles, origins, strict=True):
        ends = zip(origin, tile.shape, strict=True)
        canvas[tuple(slice(o + margin, o + n + margin) for o, n in ends)] = tile
    return canvas[tuple(slice(margin, margin + n) for n in shape)]


def random_mosaic(rng):
    shape = [rng.randint(1, 24) for _ in range(rng.choice([1, 2, 2, 3]))]
    longest = rng.choice([3, 6, 20])
    tiles = [
        counting([rng.randint(0, longest) for _ in shape]) + 10_000 * i
        for i in range(rng.choice([1, 3, 10, 80]))
    ]
    return tiles, [[rng.randint(-3, n) for n in shape] for _ in tiles], shape


@pytest.mark.parametrize("seed", range(60))
def test_selections_and_their_pickles_read_what_was_painted(seed):
    rng = random.Random(seed)
    tiles, origins, shape = random_mosaic(rng)
    mosaic, painted = ixform.overlay(tiles, origins, shape, -1), paint(tiles, origins, shape, -1)
    assert_same(mosaic.read(), painted)
    for _ in range(6):
        view, expected = random_chain(rng, mosaic, painted)
        assert_same(np.asarray(view), expected)
        assert_same(np.asarray(pickle.loads(pickle.dumps(view))), expected)


@pytest.mark.parametrize("seed", range(20))
def test_a_write_goes_to_the_tile_that_shows(seed):
    rng = random.Random(seed)
    tiles, origins, shape = random_mosaic(rng)
    tiles, origins = [-1 - counting(shape), *tiles], [[0] * len(shape), *origins]
    before, shown = [tile.copy() for tile in tiles], paint(tiles, origins, shape, 0)
    rows = [rng.randrange(shape[0]) for _ in range(6)]
    values = 5_000_000 + counting([6, *shape[1:]])
    ixform.overlay(tiles, origins, shape)[rows] = values
    expected = shown.copy()
    expected[rows] = values
    assert_same(paint(tiles, origins, shape, 0), expected)
    changed = sum((old != new).sum() for old, new in zip(before, tiles, strict=True))
    assert changed == (expected != shown).sum()


def test_a_write_that_meets_a_gap_stores_nothing():
    left, right = np.zeros(2, "i4"), np.zeros(2, "i4")
    mosaic = ixform.overlay([left, right], [0, 3])
    with pytest.raises(OSError, match="no tile"):
        mosaic[:] = 7
    assert mosaic.read().tolist() == [0] * 5
    mosaic[[1, 3]] = 7
    assert (left.tolist(), right.tolist()) == ([0, 7], [7, 0])


def test_tiles_that_are_covered_or_untouched_are_not_read(tmp_path):
    def tile(name, shape):
        ixform.create(tmp_path / name, shape, "i4")
        return ixform.open(tmp_path / name, missing="raise")

    ones = np.ones((4, 3), "i4")
    views = [tile("under", (4, 4)), ones, ones, tile("between", (4, 1)), ones]
    mosaic = ixform.overlay(views, [(0, 1), (0, 0), (0, 3), (0, 7), (0, 8)])
    assert_same(mosaic[:, ::2].read(), np.tile(np.int32([1, 1, 1, 0, 1, 1]), (4, 1)))
    assert (mosaic[:, :7].explain()["chunks_touched"], mosaic.explain()["chunks_touched"]) == (0, 1)
    with pytest.raises(OSError, match="between"):
        mosaic.read()


def test_gaps_of_encoded_tiles_are_missing_and_other_encodings_are_refused(tmp_path):
    def tile(name, **attributes):
        view = ixform.create(tmp_path / name, 2, "i2", attributes=attributes, labels=["x"])
        view.raw().write([2, 4])
        return view

    a = tile("a", scale_factor=0.5, _FillValue=-9, units="K")
    mosaic = ixform.overlay([a, a], [0, 3])
    assert (mosaic.labels, mosaic.attributes["units"]) == (("x",), "K")
    assert_same(mosaic.decode_cf().read().astype(float), np.array([1, 2, np.nan, 1, 2]))
    with pytest.raises(ValueError, match="decode_cf"):
        ixform.overlay([a, a], [0, 3], fill_value=5)
    with pytest.raises(ValueError, match=r"view 1.*scale_factor"):
        ixform.overlay([a, tile("b", scale_factor=2, _FillValue=-9, units="K")], [0, 3])
    plain, kelvin, celsius = tile("c"), tile("d", units="K"), tile("e", units="degC")
    with pytest.raises(ValueError, match="units"):
        ixform.overlay([plain, kelvin, celsius], [0, 2, 4])

    never_missing = tile("f", scale_factor=0.5)
    assert ixform.overlay([never_missing] * 2, [0, 1]).decode_cf().read().tolist() == [1, 1, 2]
    with pytest.raises(ValueError, match=r"has gaps.*decode_cf"):
        ixform.overlay([never_missing] * 2, [0, 3])


def test_wrong_arguments_get_a_sentence(tmp_path):
    tile = ixform.create(tmp_path, (2, 2), "i4", labels=["y", "x"])
    for error, words, arguments in [
        (ValueError, "no views", ([], [])),
        (ValueError, "1 origins for 2 views", ([tile, tile], [(0, 0)])),
        (ValueError, "does not have 2 indices", ([tile], [0])),
        (ValueError, "negative", ([tile], [(0, -1)])),
        (ValueError, "does not have rank 2", ([tile], [(0, 0)], 4)),
        (ValueError, "view 1.*type", ([tile, tile.astype("f4")], [(0, 0)] * 2)),
        (ValueError, "transpose", ([tile, tile.T], [(0, 0)] * 2)),
        (ValueError, "not one value", ([tile], [(0, 0)], None, [1, 2])),
        (ValueError, "0.5", ([tile], [(0, 0)], None, 0.5)),
        (ValueError, "limit", ([tile], [(2**62, 0)])),
        (TypeError, "origins are a list", ([tile], 0)),
        (TypeError, "integer", ([tile], [(0.5, 0)])),
    ]:
        with pytest.raises(error, match=words):
            ixform.overlay(*arguments)


def test_times_keep_their_epoch_beside_a_view_without_units(tmp_path):
    units = {"units": "days since 2000-02-01", "calendar": "noleap"}
    times = ixform.create(tmp_path / "a", 2, "i8", attributes=units)
    plain = ixform.full(2, 5, "i8")
    for views in [times, plain], [plain, times]:
        assert ixform.concat(views).attributes == units
        assert ixform.overlay(views, [(0,), (2,)]).attributes == units
