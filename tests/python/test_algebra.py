"""Domains, output maps and the literal dialect, against TensorStore."""

import pickle

import numpy as np
import pytest
import tensorstore as ts

import ixform
from ixform import Dims, IndexDomain, IndexTransform

OURS = IndexTransform.from_shape([2, 3, 4], ["z", "y", "x"])
THEIRS = ts.IndexTransform(input_shape=[2, 3, 4], input_labels=["z", "y", "x"])
ROW = np.array([True, False, True, True])
PLANE = np.arange(12).reshape(3, 4) % 5 == 0


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Dims("x").oindex(ROW), ts.d["x"].oindex[ROW]),
        (Dims("z", "x").oindex([1, 0], ROW), ts.d["z", "x"].oindex[[1, 0], ROW]),
        (Dims("y", "x").oindex(PLANE), ts.d["y", "x"].oindex[PLANE]),
        (Dims("y", "x").vindex(PLANE), ts.d["y", "x"].vindex[PLANE]),
        (Dims("x", "z").points([[3, 0], [2, 1]]), ts.d["x", "z"].vindex[[3, 2], [0, 1]]),
        (Dims.range(1, None).at(1), ts.d[1:][1]),
        (Dims.range(None, None, -1).transpose(), ts.d[::-1].transpose[:]),
    ],
)
def test_masks_points_and_ranges_of_dimensions(ours, theirs):
    expected = IndexTransform.from_json(THEIRS[theirs].to_json())
    np.testing.assert_array_equal(OURS.apply(ours).indices(), expected.indices())


def test_domains_intersect_join_and_pickle():
    a, b = IndexDomain([4, 4], labels=["y", "x"]), IndexDomain([4, 4], [2, -1])
    assert a.intersect(b) == IndexDomain([2, 3], [2, 0], ["y", "x"])
    assert a.hull(b) == IndexDomain([6, 5], [0, -1], ["y", "x"])
    assert a.merge(IndexDomain([4, 4])) == pickle.loads(pickle.dumps(a))
    assert (2, -1) in b
    assert (2, -1) not in a
    with pytest.raises(TypeError, match="an IndexDomain is needed"):
        a.hull((4, 4))


def test_output_maps_say_how_each_coordinate_is_computed():
    constant, array, strided = OURS[1, [2, 0], ::-2].maps
    assert (constant.offset, constant.stride, constant.array) == (1, 0, None)
    assert (array.offset + array.stride * array.array).tolist() == [[2], [0]]
    assert (strided.offset, strided.stride, strided.input_dimension) == (3, -2, 1)


def test_align_broadcasts_by_label():
    aligned = ixform.align(IndexDomain([4, 2], labels=["x", "z"]), OURS.domain)
    assert aligned([1, 2, 3]) == (3, 1)


def test_overlaps_and_the_points_within_a_box():
    line = IndexTransform.from_shape([100])
    assert line[::6].overlaps(line[3::9])
    assert not line[::6].overlaps(line[[5, 7]])
    rows = line[[41, 7, 45]]
    assert rows.points_within(IndexDomain(10, 40)).indices()[0].tolist() == [0, 2]
    assert rows.points_within(IndexDomain(10, 50)) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: Dims(1.5),
        lambda: Dims("x").half_open(0, 2.9),
        lambda: Dims("x").label(3),
        lambda: IndexDomain(3, labels=None),
        lambda: OURS.then(3),
        lambda: OURS.apply(OURS),
        lambda: OURS.slice_by_domain([2, 3]),
        lambda: ixform.plan(OURS.domain, [1, 1, 1]),
    ],
)
def test_a_wrong_argument_gets_a_sentence(call):
    with pytest.raises(TypeError, match=r"is needed, not|cannot be interpreted as an integer"):
        call()


def test_a_domain_with_one_label_slices_a_transform():
    assert OURS.slice_by_domain(IndexDomain(2, 1, "x")).shape == (2, 3, 2)


def test_a_domain_makes_a_transform_and_maps_compare_by_value():
    picked = ixform.IndexTransform(ixform.IndexDomain((5, 4), (1, 0))).oindex[[3, 0, 2], 1:3]
    assert picked.output_box() == ixform.IndexDomain((4, 2), (1, 1))
    assert picked.maps == picked[:].maps
    assert picked.maps[0] != picked[::-1].maps[0]
    assert {picked.maps[1]} == {ixform.OutputMap(1, 1, 1)}


def test_a_few_points_are_compared_with_huge_slices_at_no_cost():
    whole = ixform.IndexTransform.from_shape([10**6, 10**6])
    points = whole[[5, 8], [2, 1]]
    assert points.overlaps(whole[1::2, ::2])
    assert not whole[::2, ::2].overlaps(points)
