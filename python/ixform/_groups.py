"""The names by which stored pickles and `concat` make groups."""

from __future__ import annotations

from collections.abc import Sequence

from ._group import Group, join_groups

decode_group = Group.decode_cf


def concat_groups(groups: Sequence[Group], label: int | str) -> Group:
    return join_groups(groups, label)
