"""One file or many as a dataset: ours, or xarray's."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core
from ._appender import to_core_group
from ._context import Context
from ._group import Group, to_names
from ._open import Location, open
from ._stores import locate
from ._view import View

if TYPE_CHECKING:
    import xarray

Paths: TypeAlias = "Location | Group | Iterable[Location | Group]"


def open_dataset(
    paths: Paths,
    concat_dim: str | None = None,
    *,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    decode: bool = True,
    context: Context | None = None,
) -> Group:
    """Opens a file, a pattern such as "daily/*.nc", or a list of files or groups, as one dataset.

    A list is joined in its order, and a pattern's matches in that of their coordinate. Before a
    file gives a value, its coordinates, units and lengths are compared with the others'. An axis in
    another order is aligned. Any other difference, or an overlap, is a ValueError naming both.

    concat_dim: the dimension to join along, or a new one along which to stack the data variables.
    group: the path of the dataset in each file.
    decode: whether each array is masked and scaled, by its own attributes.
    """
    return _join(_to_list(paths), concat_dim, group, drop_variables, decode, context)


def open_mfdataset(
    paths: Paths,
    concat_dim: str,
    *,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    chunks: Any = None,
    preprocess: Callable[[xarray.Dataset], xarray.Dataset] | None = None,
    context: Context | None = None,
    **decoding: Any,
) -> xarray.Dataset:
    """`open_dataset` as a lazy dataset of xarray, which needs no Dask.

    chunks: as in xarray, for arrays of Dask. Unless it says otherwise, a file is one chunk.
    preprocess: is applied to each file's dataset. What it only selects or renames stays lazy.
    decoding: xarray's options, such as `decode_times`.
    """
    import xarray

    from ._xarray import Backend, Closer, Reader

    reader = Reader(None, decoding)
    listed = _to_list(paths)
    masks = decoding.get("mask_and_scale", True)

    def prepare(file: Group) -> Group:
        assert preprocess is not None
        own = open_dataset(file, group=group, drop_variables=drop_variables, decode=masks is True)
        dataset = xarray.open_dataset(own, engine=Backend, cache=False, **decoding)
        dataset.encoding["source"] = file.location
        return Group(to_core_group(preprocess(dataset)))

    if preprocess is None:
        joined = _join(
            listed, concat_dim, group, drop_variables, bool(masks) or masks == {}, context
        )
    else:
        prepared = [prepare(file) for file in _open_each(listed, context)]
        joined = _join(prepared, concat_dim, None, None, False, None, _has_pattern(listed))
    members = reader.open_members(joined)
    if masks and preprocess is None:
        first = open_dataset(next(_open_each(listed, context)), group=group, decode=False)
        if left := [name for name in members if _is_left_to_xarray(first, name, masks)]:
            stored = _join(listed, concat_dim, group, drop_variables, False, context)
            members |= {
                name: stored[name] for name in left if _is_left_to_xarray(stored, name, masks)
            }
    dataset = reader.to_dataset(joined, members)
    dataset = dataset.assign_coords(xarray.Coordinates(dataset.coords.variables))
    if isinstance(chunks, Mapping):
        chunks = {concat_dim: _list_lengths(members.values(), concat_dim), **chunks}
    if chunks is not None:
        # Naming the arrays by their recipes would open them in every file.
        dataset = dataset.chunk(chunks, token=uuid.uuid4().hex)
    dataset.set_close(Closer(joined))
    return dataset


def _to_list(paths: Any) -> list[Any]:
    is_one = isinstance(paths, str | bytes | Group) or not isinstance(paths, Iterable)
    return [
        os.path.expanduser(os.fsdecode(path)) if _is_path(path) else path
        for path in ([paths] if is_one else paths)
    ]


def _is_path(path: Any) -> bool:
    return isinstance(path, str | bytes | os.PathLike)


def _is_left_to_xarray(stored: Group, name: str, masks: Any) -> bool:
    """Unlike the core, xarray takes a missing value in quotes for no number."""
    if isinstance(masks, Mapping) and not masks.get(name, True):
        return True
    member = stored.get(name)
    return isinstance(member, View) and isinstance(member.attributes.get("missing_value"), str)


def _has_pattern(paths: list[Any]) -> bool:
    return any(_is_path(path) and _core.is_pattern(os.fsencode(path)) for path in paths)


def _open_each(paths: list[Any], context: Context | None) -> Iterator[Group]:
    for path in paths:
        matches = [path]
        if _is_path(path):
            location, found_in = locate(path, context, writable=False)
            matches = _core.expand_pattern(location, found_in._core)
        for node in matches:
            if not isinstance(node, Group):
                node = open(node, context=context, consolidated=True)
            if isinstance(node, View):
                raise ValueError(f"{node.location} is an array, not a group")
            yield node


def _join(
    paths: list[Any],
    concat_dim: str | None,
    group: str | None,
    drop_variables: str | Iterable[str] | None,
    decode: bool,
    context: Context | None,
    sort: bool = False,
) -> Group:
    for name, given in ("concat_dim", concat_dim), ("group", group):
        if not isinstance(given, str | None):
            raise TypeError(f"{name} is a name, not a {type(given).__name__}")
    dropped = to_names(() if drop_variables is None else drop_variables, "drop_variables")
    options = concat_dim or "", group or "", dropped, bool(decode)
    if all(map(_is_path, paths)):
        _, context = locate("", context, writable=False)
        return Group(_core.open_dataset(list(map(os.fsencode, paths)), *options, context._core))
    cores = [each._core for each in _open_each(paths, context)]
    return Group(_core.join_dataset(cores, *options, sort or _has_pattern(paths)))


def _list_lengths(members: Iterable[View | Group], label: str) -> tuple[int, ...] | int:
    """Each file's length along the label."""
    for member in members:
        if isinstance(member, View) and label in member.labels:
            lengths = _core.member_lengths(member._core, member.labels.index(label))
            if len(lengths) > 1:
                return tuple(lengths)
    return -1
