"""Groups whose arrays are computed or joined views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core
from ._group import Group
from ._sources import Call
from ._view import View, wrap


class _Derived(Group):
    """Members are made from those of the Python groups below, which know how to pickle them."""

    def __init__(self, core: _core.Group, groups: Sequence[Group]) -> None:
        vars(self).update(vars(groups[0]), _core=core, _groups=groups)

    _groups: Sequence[Group]


class _Decoded(_Derived):
    def __getitem__(self, name: str) -> View | Any:
        member = self._groups[0][name]
        return decode_group(member) if isinstance(member, Group) else member.decode_cf()

    def __reduce__(self) -> Call:
        return decode_group, (self._groups[0],)

    def __repr__(self) -> str:
        return f"{self._groups[0]!r}.decode_cf()"


class _Joined(_Derived):
    def __init__(self, core: _core.Group, groups: Sequence[Group], label: str) -> None:
        super().__init__(core, groups)
        self._label = label

    def __getitem__(self, name: str) -> View | Any:
        members: list[Any] = []
        for i, group in enumerate(self._groups):
            try:
                members.append(group[name])
            except KeyError as error:
                raise KeyError(f"{name} is not in group {i}" if i else name) from error
        if any(isinstance(member, Group) for member in members):
            below = self._core.open(name)
            assert isinstance(below, _core.Group)
            return _Joined(below, members, self._label)
        try:
            return wrap(_core.join_members([view._core for view in members], self._label), members)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def __reduce__(self) -> Call:
        return concat_groups, (self._groups, self._label)

    def __repr__(self) -> str:
        return f"<ixform.Group of {len(self._groups)} groups joined along {self._label!r}>"


def are_groups(items: Sequence[Any]) -> bool:
    return bool(items) and all(isinstance(item, Group) for item in items)


def decode_group(group: Group) -> Group:
    """Stored pickles name this function."""
    return _Decoded(_core.decode_group(group._core), [group])


def concat_groups(groups: Sequence[Group], label: int | str) -> Group:
    """Stored pickles name this function."""
    if not isinstance(label, str):
        raise TypeError(f"groups are joined along a label, not along {label!r}")
    return _Joined(_core.concat_groups([group._core for group in groups], label), groups, label)
