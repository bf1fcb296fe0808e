"""The backend behind `xarray.open_dataset(path, engine="ixform")`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection
from typing import Any

import xarray
from xarray.backends import BackendEntrypoint
from xarray.core import indexing

from . import _core
from ._context import Context
from ._group import Group
from ._open import open
from ._view import View
from ._xarray_arrays import LazyArray
from ._xarray_metadata import attributes_of, encoding_of, unlimited_of

DECODING_OPTIONS = (
    "mask_and_scale",
    "decode_times",
    "concat_characters",
    "decode_coords",
    "use_cftime",
    "decode_timedelta",
)
_MOST_LEVELS = 64

# Stored pickles have this name for it.
_LazyArray = LazyArray


def open_group(
    path: Any, group: str | None, context: Context | None, consolidated: bool = True
) -> Group:
    node: Any = path
    if not isinstance(path, Group):
        is_path = isinstance(path, str | os.PathLike)
        place = os.path.expanduser(path) if is_path else path
        node = open(place, context=context, consolidated=consolidated)
    if group and group.strip("/") and isinstance(node, Group):
        node = node[group.strip("/")]
    if not isinstance(node, Group):
        raise ValueError(f"{node.location} is an array, not a group")
    return node


class Reader:
    """Turns the groups of one file into datasets."""

    def __init__(self, drop_variables: Any, decoding: dict[str, Any]) -> None:
        unknown = decoding.keys() - DECODING_OPTIONS
        if unknown:
            raise TypeError(f"{min(unknown)!r} is not among the options {DECODING_OPTIONS}")
        is_one = isinstance(drop_variables, str)
        self._dropped: Collection[str] = {drop_variables} if is_one else set(drop_variables or ())
        self._decoding = decoding
        self._dimension_count = 0

    def open_members(self, group: Group) -> dict[str, View | Group]:
        members = {}
        for name in group._core.variables():
            if name in self._dropped:
                continue
            try:
                members[name] = group[name]
            except (KeyError, ValueError, NotImplementedError, OSError) as error:
                # A store or a server that fails may work the next time, so that is not hidden.
                is_lasting = group._core.is_netcdf() and "://" not in (group.location or "://")
                if isinstance(error, OSError) and not is_lasting:
                    raise
                reason = error.__cause__ or error
                warnings.warn(f"{name!r} is left out: {reason}", RuntimeWarning, stacklevel=2)
        return members

    def _to_variables(self, group: Group, members: dict[str, View | Group]) -> dict[str, Any]:
        """The arrays among the members, lazy and not decoded."""
        views = {name: member for name, member in members.items() if isinstance(member, View)}
        names, self._dimension_count = _core.name_dimensions(
            [view._core for view in views.values()], self._dimension_count
        )
        is_netcdf = group._core.is_netcdf()
        variables = {}
        for (name, view), stored in zip(views.items(), names, strict=True):
            dimensions = [each or f"{name}_dim_{d}" for d, each in enumerate(stored)]
            attributes = attributes_of(view, is_netcdf)
            encoding = encoding_of(view, dimensions, group)
            if "least_significant_digit" in attributes and "source" in encoding:
                encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
            data = indexing.LazilyIndexedArray(LazyArray(view, is_netcdf))
            variables[name] = xarray.Variable(dimensions, data, attributes, encoding)
        return variables

    def to_dataset(self, group: Group, members: dict[str, View | Group]) -> xarray.Dataset:
        variables, attributes, coordinate_names = xarray.conventions.decode_cf_variables(
            self._to_variables(group, members),
            attributes_of(group, group._core.is_netcdf()),
            **self._decoding,
        )
        decoded = dict(variables)
        # xarray builds the indexes afterwards, unless it is told not to.
        coordinates = {
            name: decoded.pop(name)
            for name, variable in variables.items()
            if name in coordinate_names or variable.dims == (name,)
        }
        dataset = xarray.Dataset(decoded, xarray.Coordinates(coordinates, indexes={}), attributes)
        if group._core.is_netcdf():
            views = (member for member in members.values() if isinstance(member, View))
            dataset.encoding["unlimited_dims"] = {d for view in views for d in unlimited_of(view)}
        # Otherwise xarray fills it in with the URL as it was given, secrets and all.
        if group.location:
            dataset.encoding["source"] = group.location
        dataset.set_close(Closer(group))
        return dataset

    def to_datasets(self, group: Group, path: str, depth: int = 0) -> dict[str, xarray.Dataset]:
        """The group and all below it, by path."""
        if depth > _MOST_LEVELS:
            raise ValueError(f"{path} is more than {_MOST_LEVELS} groups deep, perhaps in a cycle")
        members = self.open_members(group)
        datasets = {path: self.to_dataset(group, members)}
        for name, member in members.items():
            if isinstance(member, Group):
                below = name if path == "." else f"{path.rstrip('/')}/{name}"
                datasets.update(self.to_datasets(member, below, depth + 1))
        return datasets


class Closer:
    """Lets go of a group's files. Its pickle does not, since it leaves the group behind."""

    def __init__(self, group: Group | None = None) -> None:
        self._group = group

    def __call__(self) -> None:
        if self._group is not None:
            self._group._core.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Closer, ()


def _close_files(_: bytes) -> None:
    """Stored pickles name this function."""


class Backend(BackendEntrypoint):
    """Opens groups, with lazy outer and vectorised indexing."""

    description = "Open Zarr, netCDF and HDF5 groups with ixform"
    supports_groups = True
    open_dataset_parameters = (
        "filename_or_obj",
        "drop_variables",
        "group",
        "context",
        "consolidated",
        *DECODING_OPTIONS,
    )

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: Any = None,
        group: str | None = None,
        context: Context | None = None,
        consolidated: bool | None = None,
        **decoding: Any,
    ) -> xarray.Dataset:
        reader = Reader(drop_variables, decoding)
        node = open_group(filename_or_obj, group, context, consolidated is not False)
        return reader.to_dataset(node, reader.open_members(node))

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: Any = None,
        group: str | None = None,
        context: Context | None = None,
        consolidated: bool | None = None,
        **decoding: Any,
    ) -> dict[str, xarray.Dataset]:
        node = open_group(filename_or_obj, group, context, consolidated is not False)
        return Reader(drop_variables, decoding).to_datasets(node, "." if group else "/")

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xarray.DataTree:
        datasets = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xarray.DataTree.from_dict(datasets)
        for path, dataset in datasets.items():
            tree[path].set_close(dataset._close)
        return tree
