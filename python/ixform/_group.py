"""Groups of arrays, and the steps of datasets."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from typing import Any, Literal

from numpy.typing import DTypeLike

from . import _core, _saved
from ._appender import Appender, append_to_group
from ._context import Context
from ._coordinates import NotInCoordinate, labels_of_lists, to_wanted
from ._elements import to_json_text, to_type_name
from ._html import group_html
from ._in_place import Origin, is_stored_already
from ._keys import ChunkSizes, Sizes, require, to_sizes, to_terms
from ._view import View
from ._writing import Codecs, to_attributes, to_create_options

Names = str | Iterable[str]


class _Reducing:
    """As in xarray, these reduce every array that has one of the labels, and skip NaN."""

    def _reduce(self, name: str, dim: Names | None, skipna: bool, ddof: float) -> _core.Group:
        raise NotImplementedError

    def _apply(self, name: str, dim: Names | None, skipna: bool | None, ddof: float = 0) -> Group:
        return Group(self._reduce(name, dim, skipna is None or bool(skipna), float(ddof)))

    def sum(self, dim: Names | None = None, *, skipna: bool | None = True) -> Group:
        return self._apply("sum", dim, skipna)

    def mean(self, dim: Names | None = None, *, skipna: bool | None = True) -> Group:
        return self._apply("mean", dim, skipna)

    def var(
        self, dim: Names | None = None, *, skipna: bool | None = True, ddof: float = 0
    ) -> Group:
        return self._apply("var", dim, skipna, ddof)

    def std(
        self, dim: Names | None = None, *, skipna: bool | None = True, ddof: float = 0
    ) -> Group:
        return self._apply("std", dim, skipna, ddof)

    def min(self, dim: Names | None = None, *, skipna: bool | None = True) -> Group:
        return self._apply("min", dim, skipna)

    def max(self, dim: Names | None = None, *, skipna: bool | None = True) -> Group:
        return self._apply("max", dim, skipna)

    def count(self, dim: Names | None = None) -> Group:
        return self._apply("count", dim, True)

    def any(self, dim: Names | None = None) -> Group:
        return self._apply("any", dim, False)

    def all(self, dim: Names | None = None) -> Group:
        return self._apply("all", dim, False)


class GroupedDataset(_Reducing):
    """What `Group.groupby` gives. A reduction has the distinct keys, in order, as a coordinate."""

    def __init__(self, core: _core.GroupedDataset) -> None:
        self._core = core

    def _reduce(self, name: str, dim: Names | None, skipna: bool, ddof: float) -> _core.Group:
        if dim is not None and to_names(dim, "dim") != [self._core.label()]:
            raise ValueError(f"the groups are reduced along {self._core.label()!r}, not {dim!r}")
        return self._core.reduce(name, skipna, ddof)


class Group(_Reducing, Mapping[str, Any]):
    """The arrays and groups in a group, by name. A key may also be a path, or a list of variables.

    A member that cannot be opened is still a key. `items` and `values` skip it, with a warning.
    Where the arrays share labels it is a dataset, whose steps follow xarray. They are lazy, read
    only coordinates, and give read-only groups.
    """

    def __init__(self, core: _core.Group) -> None:
        self._core = core

    @property
    def location(self) -> str | None:
        """Where it is stored, without credentials. A derived group has none."""
        return os.fsdecode(self._core.location()) or None

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy of the group's attributes."""
        return dict(json.loads(self._core.metadata())["attributes"])

    def __getitem__(self, name: str | list[str]) -> View | Any:
        if isinstance(name, list):
            try:
                return Group(self._core.subset(to_names(name, "a key")))
            except IndexError as error:
                raise KeyError(str(error)) from None
        if not isinstance(name, str):
            raise TypeError(
                f"a group takes a name or a list of names, not {type(name).__name__}: pick an "
                "array first, as in group['t'][:10], or select with isel or sel"
            )
        try:
            core = self._core.open(name)
        except FileNotFoundError as error:
            raise KeyError(name) from error
        if isinstance(core, _core.Group):
            return Group(core)
        view = View(core)
        view._origin = Origin(self, name)
        return view

    def __setitem__(self, name: str, values: View) -> None:
        """Only ends `group[name] += x`, which has stored its values by then."""
        if not is_stored_already(values, self, name):
            raise TypeError(
                f"a member cannot be assigned: store in a writable one with group[{name!r}][...] = "
                "values"
            )

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        try:
            self._core.open(name)
        except (OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError):
                return False
            above, _, last = name.rstrip("/").rpartition("/")
            return last in list(self[above] if above else self)
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._core.members())

    def __len__(self) -> int:
        return len(self._core.members())

    def items(self) -> ItemsView[str, Any]:
        return _Items(self)

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def decode_cf(self) -> Group:
        """A read-only group whose arrays are these, masked and scaled as xarray does."""
        return Group(self._core.decode_cf())

    def raw(self) -> Group:
        """A group of the stored numbers, with no packing and no missing value."""
        return Group(self._core.raw())

    def isel(self, indexers: Mapping[str, Any] | None = None, /, **by_label: Any) -> Group:
        """Selects by position: an index, a slice, a list or a mask for each label, as oindex.

        A list that is a view or an array of xarray gives its label to the dimension, and those
        that share a label select points.
        """
        wanted = _merge(indexers, by_label)
        labels = labels_of_lists(wanted)
        for name, label in labels.items():
            if label != name and wanted[name].dtype == bool:
                raise IndexError(f"a mask along {label!r} cannot select from {name!r}")
        terms = to_terms(tuple(wanted.values()))
        return Group(self._core.isel(list(zip(wanted, terms, strict=True)), labels))

    def sel(
        self,
        indexers: Mapping[str, Any] | None = None,
        /,
        *,
        method: Literal["nearest"] | None = None,
        **by_name: Any,
    ) -> Group:
        """Selects by one-dimensional coordinates: a value, a list or a slice for each.

        A slice includes both bounds, whichever way the axis runs, and wraps round a longitude.
        Dates may be ISO text, where "2021-01" is the whole month. Lists with labels are as in isel.
        """
        if method not in (None, "nearest"):
            raise ValueError(f'the method is {method!r}, not "nearest"')
        wanted = _merge(indexers, by_name)
        terms = [(name, *to_wanted(self._core, name, given)) for name, given in wanted.items()]
        try:
            return Group(self._core.sel(terms, method == "nearest", labels_of_lists(wanted)))
        except IndexError as error:
            raise NotInCoordinate(str(error)) from None

    def groupby(self, key: str) -> GroupedDataset:
        """Groups by a one-dimensional variable, or by a part of a time, as in "time.month".

        The other parts are year, season, quarter, day, dayofyear and hour.
        """
        try:
            return GroupedDataset(self._core.groupby(_to_name(key, "the key")))
        except IndexError as error:
            raise NotInCoordinate(str(error)) from None

    def _reduce(self, name: str, dim: Names | None, skipna: bool, ddof: float) -> _core.Group:
        return self._core.reduce(name, None if dim is None else to_names(dim, "dim"), skipna, ddof)

    def append(self, dataset: Mapping[Any, Any], label: str) -> Group:
        """Adds a dataset to all arrays with the label, as one operation, and returns this group.

        dataset: a Group, an xarray Dataset, or a mapping from names to arrays. An array without the
            label is one step.

        The values are converted to this group's types, packing and epoch. Steps that it has
        already, by their coordinate, are not added again, and must have the stored values.
        """
        append_to_group(self._core, dataset, _to_name(label, "the label"))
        return self

    def appender(self, label: str, memory: int = 256 << 20) -> Appender:
        """Appends a step at a time, through a buffer of at most `memory` bytes."""
        return Appender(self._core, _to_name(label, "the label"), to_sizes(memory)[0])

    def save(self, path: Any, *, context: Context | None = None) -> None:
        """Stores how to make this group, but not its stored values, as JSON that `open` reads."""
        _saved.save(self._core, path, context)

    def create_group(self, name: str, attributes: Mapping[str, Any] | None = None) -> Group:
        """Makes a group below this one, and any groups on the way to it."""
        require(name, str)
        text = to_json_text(to_attributes(attributes))
        return Group(_core.create_member_group(self._core, name, text))

    def create_array(
        self,
        name: str,
        shape: Sizes,
        dtype: DTypeLike,
        chunks: ChunkSizes | None = None,
        shards: ChunkSizes | None = None,
        fill_value: Any = None,
        *,
        codecs: Codecs | None = None,
        attributes: Mapping[str, Any] | None = None,
        labels: Sequence[str | None] | None = None,
        overwrite: bool = False,
    ) -> View:
        """As `ixform.create`, in the group's version of Zarr.

        In v2, xarray takes elements that equal the fill value as missing. So an array with labels
        has none unless it is given, and its absent chunks read as zeros.
        """
        require(name, str)
        type_name = to_type_name(dtype)
        options = to_create_options(
            type_name,
            chunks=chunks,
            shards=shards,
            fill_value=fill_value,
            zarr_format=3,
            codecs=codecs,
            attributes=attributes,
            labels=labels,
            overwrite=overwrite,
            sync=True,
        )
        core = _core.create_member_array(self._core, name, to_sizes(shape), type_name, options)
        return View(core)

    def update_attributes(self, attributes: Mapping[str, Any]) -> Group:
        """Stores these attributes, keeps the others, and returns this group."""
        self._core = _core.update_group_attributes(self._core, to_json_text(dict(attributes)))
        return self

    def consolidate(self) -> Group:
        """Gathers the metadata of all below into the group's own, and returns this group.

        Later changes through ixform keep it current.
        """
        _core.consolidate(self._core)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (self._core,)

    def __dask_tokenize__(self) -> tuple[str, str]:
        return _saved.token(self._core)

    def __repr__(self) -> str:
        if self.location:
            return f"<ixform.Group of {self.location!r}>"
        return f"<ixform.Group with {', '.join(self) or 'no members'}>"

    def _repr_html_(self) -> str:
        return group_html(
            self, self.location or "", self.attributes, members_are_known=not self.location
        )

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


def join_groups(groups: Sequence[Group], label: int | str) -> Group:
    if not isinstance(label, str):
        raise TypeError(f"groups are joined along a label, not along {label!r}")
    return Group(_core.concat_groups([group._core for group in groups], label))


def to_names(names: Names, what: str) -> list[str]:
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [_to_name(name, what) for name in listed]


def _to_name(name: object, what: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} is a name, not {type(name).__name__}")
    return name


def _merge(indexers: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(indexers, Mapping | None):
        raise TypeError(
            f"a selection is given by name, as in time=0, not as {type(indexers).__name__}"
        )
    if twice := keywords.keys() & set(indexers or ()):
        raise ValueError(f"{min(twice)!r} is selected from twice")
    return {_to_name(name, "a key"): given for name, given in (indexers or {}).items()} | keywords


def _open_members(group: Group) -> Iterator[tuple[str, Any]]:
    for name in group:
        try:
            member = group[name]
        except (KeyError, ValueError, PermissionError) as error:
            warnings.warn(f"skipping {name!r}: {error.__cause__ or error}", stacklevel=2)
        else:
            yield name, member


class _Items(ItemsView[str, Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return _open_members(self._mapping)


class _Values(ValuesView[Any]):
    _mapping: Group

    def __iter__(self) -> Iterator[Any]:
        return (member for _, member in _open_members(self._mapping))
