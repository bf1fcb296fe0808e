"""Every operation, on every format and store, through every wrapper, on every kind of data.

A new format, wrapper or operation is a row of one of the tables.
"""

import itertools
import pickle
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import xarray
from numpy.lib.stride_tricks import sliding_window_view

import ixform
from matrix_places import (
    DATA,
    LABELS,
    PLACES,
    REPACKED,
    SHAPE,
    WITHOUT_LOCATION,
    WITHOUT_METADATA,
    WRITABLE,
    Site,
    decode,
)


@dataclass
class Wrapper:
    of_view: Callable
    of_array: Callable = None  # By default the same function.
    labels: tuple = LABELS
    computes: bool = False
    keeps_units: bool = True
    is_writable: bool = False

    def expected(self, values):
        return (self.of_array or self.of_view)(values)


def moving(*functions, **facts):
    return Wrapper(*functions, is_writable=True, **facts)


def computing(*functions, **facts):
    return Wrapper(*functions, computes=True, keeps_units=False, **facts)


MASK = np.arange(48).reshape(SHAPE) % 5 != 0
KEYS = np.array([2, 0, 2, 1, 0, 2])
WRAPPERS = {
    "whole": moving(lambda a: a),
    "steps": moving(lambda a: a[::-2, 1:7]),
    "lists": moving(lambda v: v.oindex[[4, 1], [7, 0, 2]], lambda a: a[np.ix_([4, 1], [7, 0, 2])]),
    "mask": moving(lambda a: a[MASK], labels=("",)),
    "transpose": moving(lambda a: a.T, labels=("x", "y")),
    "concat": moving(lambda v: ixform.concat([v[4:], v[:3]]), lambda a: np.r_[a[4:], a[:3]]),
    "stack": moving(
        lambda v: ixform.stack([v[:3], v[3:]]), lambda a: a.reshape(2, 3, 8), labels=("", *LABELS)
    ),
    "roll": moving(lambda v: v.roll(3, 1), lambda a: np.roll(a, 3, 1)),
    "overlay": moving(
        lambda v: ixform.overlay([v[:4], v[3:]], [(0, 0), (2, 0)]), lambda a: np.r_[a[:2], a[3:]]
    ),
    "pad": Wrapper(lambda v: v.pad(1, "edge"), lambda a: np.pad(a, 1, "edge")),
    "windows": Wrapper(
        lambda v: v.windows(3, 0), lambda a: sliding_window_view(a, 3, 0), labels=(*LABELS, "")
    ),
    "astype": computing(lambda a: a.astype("f8")),
    "rescale": computing(lambda v: v.rescale(2, 1), lambda a: a * 2 + 1),
    "downsample": computing(
        lambda v: v.downsample((2, 1)), lambda a: a.reshape(3, 2, 8).mean(axis=1)
    ),
    "arithmetic": computing(lambda a: np.sqrt(a * a[::-1] + 1)),
    "where": computing(lambda v: ixform.where(v > 9, v, 0), lambda a: np.where(a > 9, a, 0)),
    "mean": computing(lambda a: a.mean(0), labels=("x",)),
    "anomaly": computing(lambda a: a - a.mean(0)),
    "groupby": computing(
        lambda v: v.groupby(KEYS, 0).max(),
        lambda a: np.stack([a[key == KEYS].max(0) for key in range(3)]),
    ),
}

# On packed or masked data these give the right meaning. The other computing steps are refused.
CARRY_AN_ENCODING = {"astype"}


def by_out(view, folder):
    out = np.zeros((*view.shape, 2), view.dtype)[..., 1]
    view.read(out=out)
    return out


def by_blocks(view, folder):
    values = np.zeros(view.shape, view.dtype)
    for where, block in view.blocks(memory=64):
        values[where] = block
    return values


def by_split(view, folder):
    values = np.zeros(view.shape, view.dtype)
    edges = [itertools.pairwise(np.cumsum([0, *sizes])) for sizes in view.split(3)]
    for box in itertools.product(*edges):
        where = tuple(slice(*bounds) for bounds in box)
        values[where] = view[where].read()
    return values


def by_explain(view, folder):
    cost = view.explain()
    assert cost["chunks_touched"] > 0
    assert cost["bytes_selected"] > 0
    return view


def by_advise(view, folder):
    best = ixform.advise(view, candidates=[(1, 8), (6, 1)])[0]
    assert best["seconds"] > 0
    return view


def by_copy(version):
    def copy(view, folder):
        ixform.copy(view, folder / "copy", zarr_format=version, sync=False)
        return ixform.open(folder / "copy")

    return copy


def by_saving(view, folder):
    view.save(folder / "first.ixform.json")
    (folder / "first.ixform.json").rename(folder / "second.ixform.json")
    context = ixform.Context(trusted=[folder.parent, *SERVERS])
    return ixform.open(folder / "second.ixform.json", context=context)


def in_group(view, path):
    labels = [label or f"unnamed{i}" for i, label in enumerate(view.labels)]
    group = ixform.create_group(path, sync=False)
    ixform.copy(view, path / "t", labels=labels, sync=False)
    return group


def by_xarray(view, folder):
    in_group(view, folder / "group")
    return xarray.open_dataset(folder / "group", engine="ixform")["t"]


def by_append(view, folder):
    return ixform.copy(view[:1], folder / "copy", sync=False).append(view[1:])


def by_group_append(view, folder):
    group = in_group(view[:1], folder / "first")
    group.append(in_group(view[1:], folder / "rest"), group["t"].labels[0])
    return ixform.open_dataset(folder / "first")["t"].read().view(Decoded)


def by_pyramid(view, folder):
    labels = ["z", "y", "x"][-max(view.ndim, 2) :]
    image = view if view.ndim > 1 else view[None]
    ixform.write_pyramid(image, folder / "pyramid", 2, labels=labels, sync=False)
    levels = ixform.open(folder / "pyramid")
    whole, half = (levels[name].decode_cf().read() for name in "01")
    # The mean of packed numbers is rounded to one of them.
    corner = np.nanmean(whole[(slice(2),) * whole.ndim])
    np.testing.assert_allclose(half.flat[0], corner, atol=0.5)
    return whole.reshape(view.shape).view(Decoded)


def by_assignment(view, folder):
    target = ixform.create(folder / "target", view.shape, "f8", sync=False)
    target[...] = view
    return target.read().view(Decoded)


class Decoded(np.ndarray):
    """Values that need no attributes."""


# Each gives the view's stored numbers, another view of them, or what they mean.
SERVERS = []
OPERATIONS = {
    "read": lambda view, folder: view,
    "out": by_out,
    "batch": lambda view, folder: np.concatenate(ixform.read_batch([view[:1], view[1:]])),
    "prefetch": lambda view, folder: np.concatenate(list(ixform.prefetch([view[:1], view[1:]]))),
    "async": lambda view, folder: view.read_async().result(),
    "blocks": by_blocks,
    "split": by_split,
    "explain": by_explain,
    "advise": by_advise,
    "copy to v2": by_copy(2),
    "copy to v3": by_copy(3),
    "pickle": lambda view, folder: pickle.loads(pickle.dumps(view)),
    "save": by_saving,
    "dask": lambda view, folder: view.to_dask(2).compute(scheduler="synchronous"),
    "xarray": by_xarray,
    "assignment": by_assignment,
    "append": by_append,
    "append to a group": by_group_append,
    "pyramid": by_pyramid,
}


def refusal(place, operation):
    """The words of the error that this cell of the matrix is to give, if any."""
    if operation == "save" and place in WITHOUT_LOCATION:
        return "no path or URL"
    if operation == "advise" and "dataset" in place:
        return "of one stored array"
    return None


def meaning_of(result, view):
    if isinstance(result, ixform.View):
        return result.decode_cf().read()
    if isinstance(result, Decoded | xarray.DataArray):
        return np.asarray(result)
    attributes = view.attributes
    # Zarr v2 keeps the missing value as its fill value.
    if view.fill_value == -999:
        attributes.setdefault("_FillValue", -999)
    return decode(result, attributes)


def assert_means(values, expected):
    assert values.shape == expected.shape
    np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-4)


@pytest.fixture
def site(request):
    return Site(request)


@pytest.fixture
def scratch(tmp_path):
    """Gives an empty folder at each call."""

    def clear():
        shutil.rmtree(tmp_path / "scratch", ignore_errors=True)
        (tmp_path / "scratch").mkdir()
        return tmp_path / "scratch"

    return clear


def open_at(site, place, data, mode="r"):
    location = PLACES[place](site, data)
    SERVERS[:] = re.findall(r"^\w+://[^/]+", str(location))
    if isinstance(location, ixform.View):
        return location
    return ixform.open(location, mode, sync=False)


def cells(places):
    return [
        (place, kind)
        for place in places
        for kind in DATA
        if kind == "plain" or place not in WITHOUT_METADATA
    ]


class Failures(list):
    """Lets one run report every cell that is wrong."""

    def check(self, cell, test, *arguments):
        try:
            test(*arguments)
        except (Exception, pytest.fail.Exception) as error:
            self.append(f"{cell}: {type(error).__name__}: {' '.join(str(error).split())[:200]}")

    def assert_none(self):
        assert not self, "\n".join(self)


@pytest.mark.parametrize(("place", "kind"), cells(PLACES))
def test_reading(place, kind, site, scratch):
    data = DATA[kind]
    stored = open_at(site, place, data)

    def check_cell(view, name, operation):
        wrapper = WRAPPERS[name]
        if words := refusal(place, operation):
            with pytest.raises((ValueError, TypeError), match=words):
                OPERATIONS[operation](view, scratch())
            return
        result = OPERATIONS[operation](view, scratch())
        assert_means(meaning_of(result, view), wrapper.expected(data.meaning))
        if isinstance(result, ixform.View) and place not in WITHOUT_METADATA:
            assert result.labels == wrapper.labels
            assert not wrapper.keeps_units or result.attributes["units"] == "K"

    def check_refused(wrapper):
        with pytest.raises(ValueError, match=r"decode_cf.*raw"):
            wrapper.of_view(stored)

    failures = Failures()
    for name, wrapper in WRAPPERS.items():
        source = stored
        if data.encoding and wrapper.computes and name not in CARRY_AN_ENCODING:
            failures.check(name, check_refused, wrapper)
            source = stored.decode_cf()
        view = wrapper.of_view(source)
        for operation in OPERATIONS:
            failures.check((name, operation), check_cell, view, name, operation)
    failures.assert_none()


def through_writer(view, values):
    with view.writer() as writer:
        writer[:1] = values[:1]
        writer[1:] = values[1:]


WRITES = {
    "write": lambda view, values: view.write(values),
    "async": lambda view, values: view.write_async(values).result(),
    "writer": through_writer,
}


@pytest.mark.parametrize(("place", "kind"), cells(WRITABLE))
def test_writing(place, kind, site):
    data = DATA[kind]
    stored = open_at(site, place, data, "r+")
    positions = np.arange(data.stored.size).reshape(SHAPE)

    def check_cell(wrapper, write, as_view):
        stored.raw()[...] = data.stored
        view, reached = wrapper.of_view(stored), wrapper.expected(positions)
        numbers = (100 + reached).astype(data.stored.dtype)
        # An array holds stored numbers, and a view with a description holds what they mean.
        source = ixform.copy(view, ixform.MemoryStore())
        source.raw()[...] = numbers
        write(view, source.decode_cf() if as_view else numbers)
        expected = data.stored.copy()
        expected.flat[reached] = numbers
        np.testing.assert_array_equal(stored.raw().read(), expected)

    def check_refused(wrapper, write):
        view = wrapper.of_view(stored.raw())
        with pytest.raises(OSError, match=r"written|read-only"):
            write(view, np.zeros(view.shape, view.dtype))

    failures = Failures()
    for (name, wrapper), (way, write) in itertools.product(WRAPPERS.items(), WRITES.items()):
        if wrapper.is_writable:
            failures.check((name, way), check_cell, wrapper, write, False)
            failures.check((name, way, "a view"), check_cell, wrapper, write, True)
        elif wrapper.computes and name != "astype":
            failures.check((name, way), check_refused, wrapper, write)
    failures.assert_none()


@pytest.mark.parametrize("place", [place for place in PLACES if place not in WRITABLE])
def test_what_cannot_be_written_says_so(place, site):
    with pytest.raises(OSError, match=r"written|read-only"):
        open_at(site, place, DATA["plain"], "r+")[0, 0] = 1


@pytest.mark.parametrize("place", [place for place in PLACES if place not in WITHOUT_METADATA])
def test_a_replaced_array_is_never_read_by_its_old_packing(place, site, scratch):
    old = open_at(site, place, DATA["packed"])
    old.read()
    views = {
        name: wrapper.of_view(old.decode_cf() if wrapper.computes else old)
        for name, wrapper in WRAPPERS.items()
    }
    assert_means(open_at(site, place, REPACKED).decode_cf().read(), REPACKED.meaning)

    def check_cell(name, operation):
        with pytest.raises((OSError, ValueError), match=r"changed|replaced|no longer|recorded"):
            meaning_of(OPERATIONS[operation](views[name], scratch()), views[name])

    failures = Failures()
    for name, operation in itertools.product(WRAPPERS, OPERATIONS):
        if not refusal(place, operation):
            failures.check((name, operation), check_cell, name, operation)
    failures.assert_none()
