"""TensorStore's IndexTransform is the oracle for the literal dialect."""

import random

import numpy as np
import pytest
import tensorstore as ts

from ixform import Dims, IndexTransform


def random_start(rng):
    rank = rng.randint(1, 4)
    lowers = [rng.randint(-9, 9) for _ in range(rank)]

    def spell(bound, infinity):
        bound = infinity if rng.random() < 0.08 else bound
        return [bound] if rng.random() < 0.2 else bound

    return {
        "input_inclusive_min": [spell(lower, "-inf") for lower in lowers],
        "input_exclusive_max": [spell(lower + rng.randint(0, 14), "+inf") for lower in lowers],
        "input_labels": [label if rng.random() < 0.5 else "" for label in "abcd"[:rank]],
    }


def random_operation(rng, domain):
    """The same operation in ixform's spelling and in TensorStore's."""
    rank = domain.rank
    chosen = rng.sample(range(rank), rng.randint(min(rank, 1), min(rank, 2)))
    names = [rng.choice([d, d - rank, domain.labels[d] or d]) for d in chosen]
    ours, theirs = Dims(*names), ts.d[names]

    def near(d):
        low, high = max(domain[d].inclusive_min, -20), min(domain[d].inclusive_max, 20)
        slack = rng.random() < 0.1
        return rng.randint(min(low, high) - slack, max(low, high) + slack)

    def each(make):
        return [make(d) for d in chosen]

    def step(d):
        # TensorStore misplaces the reversal of an empty interval with an implicit bound.
        is_unsafe = domain[d].size == 0 and not is_explicitly_empty(domain[d])
        return rng.choice([1, 1, 2, 3] if is_unsafe else [1, 1, 2, 3, -1, -2])

    steps = each(step)
    kind = rng.choice(KINDS) if chosen else "add_new"
    if kind in ("translate_by", "translate_to"):
        amounts = each(lambda d: rng.randint(-9, 9))
        return getattr(ours, kind)(amounts), getattr(theirs, kind)[amounts]
    if kind == "slice":
        ends = [
            sorted([near(d), near(d)])[:: np.sign(s)] for d, s in zip(chosen, steps, strict=True)
        ]
        starts, stops = ([rng.choice([e[i], e[i], None]) for e in ends] for i in (0, 1))
        for i, d in enumerate(chosen):
            # TensorStore marks the wrong end explicit here: see docs/selections.md.
            if steps[i] < 0 and (domain[d].implicit_lower or domain[d].implicit_upper):
                starts[i], stops[i] = ends[i] if starts[i] is not None else (None, None)
        return ours.half_open(starts, stops, steps), theirs[starts:stops:steps]
    if kind == "stride":
        return ours.stride(steps), theirs.stride[steps]
    if kind == "at":
        indices = each(near)
        return ours.at(indices), theirs[tuple(indices)]
    if kind == "transpose":
        order = rng.sample(range(rank), rank)
        return Dims(*order).transpose(), ts.d[order].transpose[:]
    if kind == "move_to":
        places = rng.choice([rng.randrange(-rank, rank), rng.sample(range(rank), len(chosen))])
        return ours.move_to(places), theirs.transpose[places]
    if kind == "add_new":
        places = rng.sample(range(rank + 1), 1)
        return Dims(*places).add_new(), ts.d[places][ts.newaxis]
    if kind == "diagonal":
        return ours.diagonal(), theirs.diagonal
    if kind == "label":
        labels = each(lambda d: rng.choice(["", "a", "x", "y", "z"]))
        return ours.label(labels), theirs.label[labels]
    if kind == "mark_implicit":
        lower, upper = (rng.choice([None, True, False]) for _ in range(2))
        return ours.mark_implicit(lower, upper), theirs.mark_bounds_implicit[lower:upper]
    shapes = [(3,), (1,), (2, 1), (2, 3)] if kind == "vindex" else [(1,), (2,), (4,)]
    arrays = each(lambda d: np.vectorize(lambda _: near(d))(np.zeros(rng.choice(shapes))))
    is_inside = all(allows(domain[d], array) for d, array in zip(chosen, arrays, strict=True))
    is_empty = any(is_explicitly_empty(domain[d]) for d in range(rank) if d not in chosen)
    # TensorStore checks an index array only when it is used, and ixform does at once.
    expected = getattr(theirs, kind)[tuple(arrays)] if is_inside or is_empty else None
    return getattr(ours, kind)(*arrays), expected


def allows(dimension, array):
    above = dimension.implicit_lower or array.min() >= dimension.inclusive_min
    return above and (dimension.implicit_upper or array.max() <= dimension.inclusive_max)


def is_explicitly_empty(dimension):
    return dimension.size == 0 and not dimension.implicit_lower and not dimension.implicit_upper


KINDS = ["translate_by", "translate_to", "slice", "slice", "slice", "stride", "at", "transpose"]
KINDS += ["move_to", "add_new", "diagonal", "label", "mark_implicit", "oindex", "vindex"]


def attempt(action, *arguments):
    try:
        return action(*arguments)
    except (IndexError, ValueError):
        return None


def convert(theirs):
    return IndexTransform.from_json(theirs.to_json())


def agree(ours, theirs):
    """Over an empty domain, the constant that replaces an index array means nothing."""
    bodies = [ours.to_json(), convert(theirs).to_json()]
    if 0 not in ours.shape:
        return ours == convert(theirs)
    for body in bodies:
        body["output"] = [each if "stride" in each else None for each in body["output"]]
    return bodies[0] == bodies[1]


@pytest.mark.parametrize("part", range(10))
def test_1000_chains_agree(part):
    agreed = refused = 0
    for seed in range(1000 * part, 1000 * (part + 1)):
        rng = random.Random(seed)
        start = random_start(rng)
        ours, theirs = IndexTransform.from_json(start), ts.IndexTransform(json=start)
        for _ in range(rng.randint(1, 6)):
            operation, their_operation = random_operation(rng, theirs.domain)
            actual = attempt(ours.apply, operation)
            # TensorStore can crash on an index array over a domain that is only implicitly empty.
            if actual is not None and 0 in actual.shape and "index_array" in str(actual.to_json()):
                break
            expected = (
                None if their_operation is None else attempt(theirs.__getitem__, their_operation)
            )
            if expected is None:
                assert actual is None, (seed, ours, their_operation)
                refused += 1
                continue
            assert agree(actual, expected), (seed, ours, their_operation)
            # By way of JSON, since TensorStore keeps arrays of one element that ixform does not.
            ours, theirs = actual, ts.IndexTransform(json=actual.to_json())
            agreed += 1
        assert agree(ours, theirs), seed
    assert agreed > 2000 and refused > 200


def random_affine(rng, output_rank):
    body = random_start(rng)
    inputs = range(len(body["input_labels"]))
    used = rng.sample(inputs, len(inputs)) + [None] * output_rank
    body["output"] = [{"offset": rng.randint(-3, 3)} for _ in range(output_rank)]
    for output, d in zip(body["output"], used, strict=False):
        if d is not None:
            output |= {"stride": rng.choice([1, 1, -1, 2]), "input_dimension": d}
    return body


def test_composition_agrees_on_bounds_and_on_what_it_refuses():
    composed = 0
    for seed in range(5000):
        rng = random.Random(seed)
        second = random_affine(rng, rng.randint(1, 3))
        first = random_affine(rng, len(second["input_labels"]))
        for side in ("input_inclusive_min", "input_exclusive_max"):
            first[side] = [
                b if isinstance(b, list) or rng.random() < 0.2 else [b] for b in first[side]
            ]
        ours = [IndexTransform.from_json(body) for body in (first, second)]
        if 0 in ours[1].shape:
            continue
        actual = attempt(ours[0].then, ours[1])
        expected = attempt(
            ts.IndexTransform(json=second).__getitem__, ts.IndexTransform(json=first)
        )
        assert actual == (None if expected is None else convert(expected)), (seed, ours)
        composed += actual is not None
    assert composed > 1000
