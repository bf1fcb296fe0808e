"""The package's interface."""

import pickle
import random
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import zarr

import ixform
from chains import assert_same, counting, random_chain
from ixform import Dims, IndexTransform

VALUES = counting((6, 8))


@pytest.fixture
def view(tmp_path):
    stored = ixform.create(tmp_path / "a", (6, 8), "i4", (2, 2), (4, 4), labels=["y", "x"])
    stored.write(VALUES)
    return stored


def test_a_view_describes_itself(view):
    assert "shape=(3, 8) dtype=int32 labels=('y', 'x') chunks=(2, 2) shards=(4, 4)" in repr(
        view[::2]
    )
    assert (len(view), view.ndim, view.size) == (6, 2, 48)
    assert view[::4, 1].explain() == {
        "shape": [2],
        "chunks_touched": 2,
        "shards_touched": 2,
        "bytes_selected": 8,
        "bytes_decoded": 32,
    }
    assert_same(np.asarray(view[1], float), VALUES[1].astype(float))
    assert [row.read().tolist() for row in view] == VALUES.tolist()


def test_a_view_of_one_element_acts_as_its_value(view):
    assert (int(view[1, 2]), float(view[1, 2]), bool(view[0, 0])) == (10, 10.0, False)
    assert view[1, 2] == 10 and view[1, 2] != 11
    with pytest.raises(ValueError, match="ambiguous"):
        bool(view)


def test_labels_select_and_transpose(view):
    assert_same(view.transpose("x", "y").read(), VALUES.T)
    assert view.transpose((1, 0)).labels == view.T.labels == ("x", "y")
    moved = view.apply(Dims("x").half_open(3, 7).translate_by(10))
    assert moved.transform.origin == (0, 13)
    assert_same(moved.apply(Dims("x").at(14)).read(), VALUES[:, 4])
    with pytest.raises(np.exceptions.AxisError):
        view.transpose(0, 2)


def test_out_takes_any_writable_strided_array(view):
    canvas = np.zeros((20, 20), "i4", order="F")
    out = canvas[12:0:-2, 3:19:2]
    assert view.read(out=out) is out
    assert_same(out, VALUES)
    assert canvas.sum() == VALUES.sum()
    assert np.array_equal(view.read(np.empty((6, 8), ">i4")), VALUES)
    with pytest.raises(TypeError, match="int32"):
        view.read(np.empty((6, 8), "f4"))
    with pytest.raises(ValueError, match="shape"):
        view.read(np.empty((8, 6), "i4"))
    with pytest.raises(ValueError, match="read-only"):
        view.read(np.broadcast_to(np.int32(0), (6, 8)))


def test_an_index_array_is_neither_changed_nor_aliased(view):
    rows = np.array([-1, 2])
    picked = view[rows]
    assert rows.tolist() == [-1, 2]
    rows[:] = 0
    assert_same(picked.read(), VALUES[[5, 2]])
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        view[np.array([2**64 - 1], "u8")]


@pytest.mark.parametrize("dtype", ["i2", ">f8", "U3", "M8[D]", "i1,f4", "T", "?"])
def test_from_array_takes_any_layout_and_type(dtype):
    values = counting((4, 6)).astype(dtype)[::-1, ::2].T
    selected = ixform.from_array(values)[[2, 0], 1:]
    assert selected.read().tolist() == values[[2, 0], 1:].tolist()
    assert pickle.loads(pickle.dumps(selected)).read().tolist() == selected.read().tolist()


def test_from_array_is_lazy_and_keeps_the_array_alive():
    values = np.zeros(4)
    tail, references = ixform.from_array(values)[2:], sys.getrefcount(values)
    values[2], tail[1] = 1, 2
    assert tail.read().tolist() == values[2:].tolist() == [1, 2]
    del tail
    assert sys.getrefcount(values) < references


def test_the_plan_serves_other_storage():
    for seed in range(200):
        whole = IndexTransform.from_shape((6, 8))
        transform, expected = random_chain(random.Random(seed), ixform.from_array(VALUES), VALUES)
        result = np.full(expected.shape, -1, "i4")
        for piece in ixform.plan(transform.transform.then(whole), (4, [3, 5])):
            chunk = VALUES[4 * piece.chunk[0] :, 3 * piece.chunk[1] :]
            values = chunk[piece.chunk_transform.indices()]
            result[piece.result_transform.indices()] = values
        assert_same(result, expected)


@pytest.mark.parametrize("chunks", [(100, 100), (3, 2)], ids=["counted", "sorted"])
def test_points_that_fill_huge_pages_are_each_placed(chunks):
    values = np.arange(300 * 200).reshape(300, 200)
    key = tuple(np.random.default_rng(0).integers(size, size=2**19 + 3) for size in values.shape)
    result = np.full(len(key[0]), -1)
    for piece in ixform.plan(IndexTransform.from_shape(values.shape)[key], chunks):
        chunk = values[piece.chunk[0] * chunks[0] :, piece.chunk[1] * chunks[1] :]
        result[piece.result_transform.indices()] = chunk[piece.chunk_transform.indices()]
    assert_same(result, values[key])


def test_a_piece_outlives_its_plan():
    piece, _ = ixform.plan(IndexTransform.from_shape(9)[[1, 8, 2]], [5])
    assert isinstance(piece, ixform.Piece)
    assert repr(piece) == "<ixform.Piece chunk=(0,) size=2>"
    assert piece.chunk_transform == IndexTransform.from_shape(5)[[1, 2]]


def test_a_piece_says_whether_it_covers_its_chunk(view):
    pieces = [(piece.chunk, piece.size, piece.covers_chunk) for piece in view[:3, :2].plan()]
    assert pieces == [((0, 0), 4, True), ((1, 0), 2, False)]


def test_transforms_are_values():
    t = IndexTransform.from_json({"kind": "slice", "start": [10], "stop": [20], "step": [2]})
    u = IndexTransform.from_shape(30).apply(Dims(0).translate_by(-3))
    assert (t.origin, t((6,)), t.then(u)([6]), u.inverse()([3])) == ((5,), (12,), (15,), (0,))
    assert {t, IndexTransform.from_json(t.to_json()), pickle.loads(pickle.dumps(t))} == {t}
    assert len({t[np.broadcast_to(3, 4)], t[[3, 3, 3, 3]]}) == 1
    with pytest.raises(ValueError, match="stride 2"):
        t.inverse()
    with pytest.raises(ValueError, match="unknown_kind"):
        IndexTransform.from_json({"kind": "blob"})


def test_a_pickle_holds_the_source_and_the_transform_but_no_data(tmp_path):
    huge = ixform.create(tmp_path, 4 * 10**12, "u1", 1000)
    picked = huge[ixform.ranges([0, 2 * 10**12], [10**12, 3 * 10**12])][::-7]
    pickled = pickle.dumps(picked)
    huge[3 * 10**12 - 8] = 5
    restored = pickle.loads(pickled)
    assert len(pickled) < 1000 and restored.transform == picked.transform
    assert restored[:3].read().tolist() == [0, 5, 0]


def test_pickles_of_format_1_load(tmp_path, monkeypatch):
    """The file holds a stack of two selections of the array in ./a."""
    monkeypatch.chdir(tmp_path)
    ixform.create("a", 40, "i4").write(range(40))
    restored = pickle.loads(Path(__file__).with_name("view_format_1.pickle").read_bytes())
    assert restored.read().tolist() == [[*range(10), *range(20, 30)], [3, 1] * 10]


def test_joined_views_read_write_and_pickle(tmp_path, view):
    other = ixform.create(tmp_path / "b", (3, 8), "i4", (3, 3), zarr_format=2, fill_value=-1)
    spare = np.full((2, 8), -2, "i4")
    joined = ixform.stack(
        [ixform.concat([view, other, spare]), ixform.concat([spare, other, view[::-1]])], -1
    )
    parts = [VALUES, other.read(), spare]
    expected = np.stack([np.concatenate(parts), np.concatenate([*parts[:0:-1], VALUES[::-1]])], -1)
    for seed in range(300):
        assert_same(*map(np.asarray, random_chain(random.Random(seed), joined, expected)))
    assert_same(pickle.loads(pickle.dumps(joined[3:])).read(), expected[3:])
    joined[5:10, 0, 0] = 99
    assert (view[5, 0].read(), other[:, 0].read().tolist(), spare[:, 0].tolist()) == (
        99,
        [99] * 3,
        [99, -2],
    )
    with pytest.raises(ValueError, match="view 1"):
        ixform.concat([view, other], axis=1)


def test_a_batch_reads_like_its_views(view):
    text = ixform.from_array(np.array(["a", "bc"], "T"))
    first, second, third = ixform.read_batch([view[1], view[:, ::-3], text])
    assert_same(first, VALUES[1])
    assert_same(second, VALUES[:, ::-3])
    assert third.tolist() == ["a", "bc"]


def test_a_group_lists_its_members_and_attributes(tmp_path):
    group = zarr.create_group(tmp_path, zarr_format=2, attributes={"missing": float("inf")})
    group.create_group("b").create_array("c", data=VALUES)
    group.create_array("a", data=VALUES)
    opened = pickle.loads(pickle.dumps(ixform.open(tmp_path)))
    assert (list(opened), opened.attributes) == (["a", "b"], {"missing": float("inf")})
    assert_same(opened["b/c"].read(), VALUES)
    with pytest.raises(KeyError):
        opened["z"]
    with pytest.raises(FileNotFoundError):
        ixform.open(tmp_path / "z")


def test_a_read_lets_other_threads_run(view, http):
    """The server is a Python thread, so a read that held the GIL would never be answered."""
    results = []
    remote = ixform.open(f"{http.url}/a")
    reader = threading.Thread(target=lambda: results.append(remote.read()))
    reader.start()
    reader.join(30)
    assert_same(results[0], VALUES)


def test_advice_prefers_chunks_that_fit_the_reads(tmp_path):
    stored = ixform.create(tmp_path, (256, 64, 64), "f4", (1, 64, 64), sync=False)
    stored.write(np.random.default_rng(0).random(stored.shape))
    frame, series = (1, 64, 64), (256, 4, 4)
    for weights, best in ([1, 0], frame), ([0, 1], series):
        ranking = ixform.advise([stored[7], stored[:, 5, 5]], weights, candidates=[frame, series])
        assert ranking[0]["chunks"] == best
    assert ixform.advise([stored[:, 5, 5]])[0]["chunks"][0] > 16
