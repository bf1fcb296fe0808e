"""What views say about themselves, and what joins and pickles keep."""

import pickle

import dask.array
import numpy as np
import pytest

import ixform
from chains import assert_same, counting


def test_a_slice_of_a_join_pickles_only_the_members_that_it_touches():
    joined = ixform.concat([np.full(1000, i) for i in range(200)])
    for view in joined[[0, -1]], joined.rescale(1).roll(1, 0)[:2][::-1]:
        pickled = pickle.dumps(view)
        assert len(pickled) < 20_000
        assert pickle.loads(pickled).read().tolist() == [0, 199]
    assert pickle.loads(pickle.dumps(joined[5:5])).shape == (0,)


def test_a_pickle_refuses_an_array_of_another_type(tmp_path):
    pickled = pickle.dumps(ixform.create(tmp_path, 3, "i4"))
    ixform.create(tmp_path, 3, "f4", overwrite=True)
    with pytest.raises(ValueError, match="was int32"):
        pickle.loads(pickled)


def test_the_last_write_in_c_order_wins_among_members_that_are_one_array(tmp_path):
    first = ixform.create(tmp_path, 4, "i4", 3, sync=False)
    rng = np.random.default_rng(0)
    for second in first, ixform.open(tmp_path, "r+", sync=False):
        for _ in range(20):
            key, expected = rng.integers(8, size=(2, 3)), first.read()
            values = rng.integers(1000, size=key.shape)
            ixform.concat([first, second])[key] = values
            for index, value in zip(key.flat, values.flat, strict=True):
                expected[index % 4] = value
            assert_same(first.read(), expected)


def test_comparisons_are_numpys():
    text, numbers = np.array(["a", "b", "a"], "T"), np.array([1, 2, 3])
    assert_same(ixform.from_array(text) != "a", text != "a")
    for other in [1, 0, 3], None, ixform.from_array(np.array([1, 0, 3])):
        assert_same(ixform.from_array(numbers) == other, numbers == np.asarray(other))


@pytest.mark.parametrize("join", [ixform.concat, ixform.stack])
def test_joins_refuse_what_is_no_array(tmp_path, join):
    for item in "a.zarr", tmp_path, None, {}:
        with pytest.raises(TypeError, match="item 0"):
            join([item, item])


def test_chunks_follow_the_views_dimensions(tmp_path):
    view = ixform.create(tmp_path, (8, 40, 60), "f8", (1, 10, 60))
    for selected, chunks in (view[0], (10, 60)), (view.T, (60, 10, 1)), (view[None, 0, 0], (1, 60)):
        assert selected.chunks == chunks
        assert dask.array.from_array(selected).shape == selected.shape


def test_a_long_rectilinear_dimension_is_not_expanded(tmp_path):
    view = ixform.create(tmp_path, 3, "u1", ([2, 1],)).resize(10**12)
    assert len(repr(view)) < 300 and len(view[:4].plan()) == 3
    assert view.resize(3).chunks == ((2, 1),)


def test_a_view_has_its_arrays_metadata(tmp_path):
    view = ixform.create(tmp_path, (8, 6), "f4", (2, 3), fill_value=np.nan, codecs=["gzip"])[::4]
    assert (view.format, view.location, view.nbytes, view.notes) == ("zarr3", str(tmp_path), 48, [])
    assert np.isnan(view.fill_value) and view.codecs[-1]["name"] == "gzip"
    cost = view.explain(chunks=(8, 1), shards=(8, 2))
    assert (cost["chunks_touched"], cost["shards_touched"], cost["bytes_decoded"]) == (6, 3, 192)


@pytest.mark.parametrize("shape", [(50, 60), (7, 30, 40)])
def test_a_dense_mask_selects_as_in_numpy(tmp_path, shape):
    values = counting(shape)
    view = ixform.create(tmp_path, shape, "i4", [16] * len(shape), sync=False)
    view.write(values)
    mask = np.random.default_rng(0).random(shape) < 0.98
    assert_same(view[mask][::-3].read(), values[mask][::-3])
    assert_same(pickle.loads(pickle.dumps(view[mask])).read(), values[mask])
    view[mask] = -1
    assert_same(view.read(), np.where(mask, -1, values))


def test_a_downsampled_join_unpickles_without_the_members_that_it_does_not_touch():
    joined = ixform.concat([np.full(4, i) for i in range(9)])
    assert pickle.loads(pickle.dumps(joined.downsample(2)[-3:])).read().tolist() == [7, 8, 8]


def test_a_pickle_keeps_how_its_array_was_opened(tmp_path):
    ixform.create(tmp_path, 3, "i4")
    strict = ixform.open(tmp_path, missing="raise")
    for view in strict, strict.astype("f4").pad(1):
        with pytest.raises(OSError, match="c/0"):
            pickle.loads(pickle.dumps(view)).read()


def test_a_pickle_holds_no_query_and_does_not_load_without_it(tmp_path, http):
    ixform.create(tmp_path / "a", 3, "i4")
    pickled = pickle.dumps(ixform.open(f"{http.url}/a?version=secret"))
    assert b"secret" not in pickled
    with pytest.raises(ValueError, match="another query"):
        pickle.loads(pickled)
