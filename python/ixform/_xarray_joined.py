"""The variables of `open_mfdataset`, which open a file only when a read touches it."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from . import _core
from ._context import Context
from ._open import open
from ._plan import plan
from ._transform import IndexTransform
from ._view import View, from_array
from ._xarray import Reader, open_group, raw_dtype, select, to_raw
from ._xarray_metadata import attributes_of

_Result = TypeVar("_Result")

# Fewer than the files that the core keeps open.
_REMOTE_FILES_AT_ONCE = 16

# The decoding options that are not True by default.
_DEFAULTS = {"use_cftime": None, "decode_timedelta": None}


@dataclass(frozen=True)
class _Files:
    places: list[str]
    group: str
    context: Context | None
    decoding: dict[str, Any]

    def open(self, file: int, name: str) -> View:
        place = self.places[file]
        try:
            # A URL may end in a query, after which no path can follow.
            if "?" in place and "://" in place:
                view = open_group(place, self.group, self.context)[name]
            else:
                path = "/".join(filter(None, (place.rstrip("/"), self.group, name)))
                view = open(path, context=self.context)
        except (KeyError, FileNotFoundError) as error:
            open_group(place, self.group, self.context)
            raise ValueError(f"{place} has no variable {name!r}") from error
        if not isinstance(view, View):
            raise ValueError(f"{place}: {name!r} is a group, not a variable")
        return view

    def map(self, work: Callable[[Any], _Result], items: Iterable[Any]) -> list[_Result]:
        if "://" not in self.places[0]:
            return list(map(work, items))
        with ThreadPoolExecutor(_REMOTE_FILES_AT_ONCE) as pool:
            return list(pool.map(work, items))

    def decode(self, name: str, raw: NDArray[Any], attributes: dict[str, Any]) -> NDArray[Any]:
        # As in xarray, an option may be a mapping from the variables' names.
        options = {
            key: value.get(name, _DEFAULTS.get(key, True)) if isinstance(value, Mapping) else value
            for key, value in self.decoding.items()
            if key != "decode_coords"
        }
        variable = xarray.Variable(("values",), raw.ravel(), attributes)
        decoded = xarray.conventions.decode_cf_variable(
            name, variable, stack_char_dim=False, **options
        )
        return np.asarray(decoded.values).reshape(raw.shape)


@dataclass(frozen=True)
class _Member:
    """What each file must have under one name."""

    files: _Files
    name: str
    labels: tuple[str, ...]
    shape: tuple[int, ...]  # As stored in the first file.
    rank: int  # Once decoded, which leaves out a dimension of characters.
    axis: int | None  # None if the files are stacked along a new first dimension.
    bounded: str | None  # The variable whose bounds these are, and whose units they share.

    def open(self, file: int, length: int | None = None) -> tuple[View, View]:
        """The variable as stored, and as its part of the joined one."""
        view = self.files.open(file, self.name)
        wanted = list(self.shape)
        if view.ndim == len(wanted):
            wanted[self.rank :] = view.shape[self.rank :]
            if self.axis is not None:
                wanted[self.axis] = view.shape[self.axis] if length is None else length
        if view.shape != tuple(wanted):
            raise self.mismatch(file, f"has shape {view.shape}, not {tuple(wanted)}")
        labels = zip(view.labels[: self.rank], self.labels, strict=False)
        if any(a and b and a != b for a, b in labels):
            raise self.mismatch(file, f"has the dimensions {view.labels}, not {self.labels}")
        part = view
        if self.rank < view.ndim:
            if view.dtype != "S1":
                raise self.mismatch(file, f"has the type {view.dtype}, not characters")
            part = from_array(view.read().view(f"S{view.shape[-1]}")[..., 0])
        return view, part if self.axis is not None else part[None]

    def attributes(self, file: int, view: View) -> dict[str, Any]:
        attributes = attributes_of(view)
        if self.bounded is not None:
            shared = attributes_of(self.files.open(file, self.bounded))
            for key in shared.keys() & {"units", "calendar"}:
                attributes.setdefault(key, shared[key])
        return attributes

    def mismatch(self, file: int, how: str) -> ValueError:
        return ValueError(f"{self.files.places[file]}: {self.name!r} {how}")

    def read_lengths(self) -> list[int]:
        def measure(file: int) -> int:
            return self.open(file)[1].shape[self.axis or 0]

        return self.files.map(measure, range(len(self.files.places)))

    def read_all(self) -> tuple[NDArray[Any], list[int]]:
        """The decoded values of all files, and each one's length."""

        def read(file: int) -> tuple[NDArray[Any], dict[str, Any]]:
            view, part = self.open(file)
            return to_raw(part.read(), raw_dtype(view)), self.attributes(file, view)

        raws = self.files.map(read, range(len(self.files.places)))
        axis = self.axis or 0
        # Decoding times costs more than reading them, so alike neighbours are decoded together.
        decoded: list[NDArray[Any]] = []
        for _, alike in itertools.groupby(range(len(raws)), lambda i: _fingerprint(*raws[i])):
            files = list(alike)
            raw = np.concatenate([raws[file][0] for file in files], axis)
            if not raw.size and (decoded or files[-1] + 1 < len(raws)):
                continue
            decoded.append(self.files.decode(self.name, raw, raws[files[0]][1]))
            kinds = {decoded[0].dtype.kind, decoded[-1].dtype.kind}
            if len(kinds) > 1 and not kinds <= set("iuf"):
                types = f"{decoded[-1].dtype}, not {decoded[0].dtype}"
                raise self.mismatch(files[0], f"decodes to {types}")
        return np.concatenate(decoded, axis), [raw.shape[axis] for raw, _ in raws]


def _fingerprint(raw: NDArray[Any], attributes: dict[str, Any]) -> Any:
    values = (np.asarray(value) for value in attributes.values())
    return raw.dtype, list(attributes), [(value.dtype, value.tobytes()) for value in values]


class _JoinedArray(BackendArray):
    """Stored pickles name this class."""

    def __init__(self, member: _Member, lengths: list[int], dtype: np.dtype[Any]) -> None:
        self.member = member
        self.lengths = lengths
        self.dtype = dtype
        shape = list(member.shape[: member.rank])
        if member.axis is None:
            shape.insert(0, 0)
        shape[member.axis or 0] = sum(lengths)
        self.shape = tuple(shape)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        selected = select(IndexTransform.from_shape(self.shape), key)
        out = np.empty(selected.shape, self.dtype)
        if not out.size:
            return out
        # The files are the chunks of a rectilinear grid.
        axis = self.member.axis or 0
        files = [file for file, length in enumerate(self.lengths) if length]
        grid: list[Any] = list(self.shape)
        grid[axis] = [self.lengths[file] for file in files]
        # A view cannot be written through to Python objects, so it gives their positions.
        has_objects = out.dtype.hasobject
        target = from_array(np.arange(out.size).reshape(out.shape) if has_objects else out)

        def read(piece: _core.Piece) -> None:
            values = self._read(files[piece.chunk[axis]], piece.chunk_transform)
            place = target.apply(piece.result_transform)
            if has_objects:
                out.reshape(-1)[place.read().ravel()] = values.ravel()
            else:
                place.write(values)

        self.member.files.map(read, plan(selected, grid))
        return out

    async def async_getitem(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        return await asyncio.to_thread(self.__getitem__, key)

    def _read(self, file: int, transform: IndexTransform) -> NDArray[Any]:
        member = self.member
        view, part = member.open(file, self.lengths[file])
        unpacks = member.files.decoding.get("mask_and_scale", True) is True
        if unpacks and self.dtype.kind in "fiu" and part.dtype.kind in "fiu":
            unpacked = view.decode_cf()
            values = (unpacked[None] if member.axis is None else unpacked).apply(transform).read()
        else:
            raw = to_raw(part.apply(transform).read(), raw_dtype(view))
            values = member.files.decode(member.name, raw, member.attributes(file, view))
        if not self._holds(values):
            raise member.mismatch(file, f"decodes to {values.dtype}, not {self.dtype}")
        return values

    def _holds(self, values: NDArray[Any]) -> bool:
        if self.dtype.hasobject:
            return values.dtype.kind in "OSUT"
        kinds = {values.dtype.kind, self.dtype.kind}
        return (len(kinds) == 1 or kinds <= set("fiu")) and np.can_cast(values.dtype, self.dtype)


def join_files(
    places: list[str],
    dimension: str,
    group: str | None,
    drop_variables: Any,
    context: Context | None,
    decoding: dict[str, Any],
) -> xarray.Dataset:
    files = _Files(places, (group or "").strip("/"), context, decoding)
    reader = Reader(drop_variables, decoding)
    node = open_group(places[0], group, context)
    views: dict[Any, Any] = reader.open_members(node)
    first = reader.to_dataset(node, views)
    is_new = dimension not in first.dims
    bounded = {
        each.attrs.get("bounds", each.encoding.get("bounds")): str(name)
        for name, each in first.variables.items()
        if "since" in str(each.encoding.get("units"))
    }
    members = {}
    for name, variable in first.variables.items():
        if variable.dims.count(dimension) > 1:
            raise ValueError(f"{name!r} has {dimension!r} twice, so it cannot be joined along it")
        is_stacked = is_new and (name in first.data_vars or name == dimension)
        if is_stacked or dimension in variable.dims:
            axis = None if is_new else variable.dims.index(dimension)
            view = views[name]
            members[name] = _Member(
                files, str(name), view.labels, view.shape, variable.ndim, axis, bounded.get(name)
            )

    values: dict[Any, Any] = {}
    if dimension in members:
        values[dimension], lengths = members[dimension].read_all()
    else:
        lengths = [1] * len(places) if is_new else next(iter(members.values())).read_lengths()
    variables = dict(first.variables)
    for name, member in members.items():
        own = variables[name]
        if name not in values:
            values[name] = indexing.LazilyIndexedArray(_JoinedArray(member, lengths, _dtype(own)))
        # The first file's encoding is dropped, since its packing may not hold the others' values.
        dimensions = (dimension, *own.dims) if is_new else own.dims
        variables[name] = xarray.Variable(dimensions, values[name], own.attrs)
    coordinate_names = {*first.coords, dimension}
    coordinates = {
        name: variables.pop(name) for name in list(variables) if name in coordinate_names
    }
    joined = xarray.Dataset(variables, coordinates, first.attrs)
    joined.set_close(first._close)
    return joined


def _dtype(variable: Any) -> np.dtype[Any]:
    """Other files may have longer strings than the first."""
    return np.dtype(object if variable.dtype.kind in "SU" else variable.dtype)
