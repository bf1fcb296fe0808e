"""Groups of arrays."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from . import _core
from ._elements import to_json_text, to_type_name
from ._keys import ChunkSizes, Sizes, to_sizes
from ._view import View
from ._writing import Codecs, to_attributes, to_create_options

if TYPE_CHECKING:
    from ._open import Access


class Group(Mapping[str, Any]):
    """The arrays and groups in a Zarr or HDF5 group, by name. A key may also be a path.

    A member that cannot be opened is still a key. `items` and `values` skip it, with a warning.
    """

    def __init__(self, core: _core.Group, access: Access) -> None:
        self._core = core
        self._access = access

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy of the group's attributes."""
        return dict(json.loads(self._core.metadata())["attributes"])

    def __getitem__(self, name: str) -> View | Any:
        try:
            return self._access.node(self._core.open(name))
        except FileNotFoundError as error:
            raise KeyError(name) from error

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
        from ._groups import decode_group

        return decode_group(self)

    def create_group(self, name: str, attributes: Mapping[str, Any] | None = None) -> Group:
        """Makes a group below this one, and any groups on the way to it."""
        text = to_json_text(to_attributes(attributes))
        return self._access.group(_core.create_member_group(self._core, name, text))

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
            sync=self._access.sync,
        )
        core = _core.create_member_array(self._core, name, to_sizes(shape), type_name, options)
        return self._access.view(core)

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
        return self._access.reduce(self._core)

    def __repr__(self) -> str:
        return f"<ixform.Group of {os.fsdecode(self._core.location())!r}>"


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
