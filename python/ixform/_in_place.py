"""Keeps `parent[key] += x` from storing twice.

Python runs it as `part = parent[key]; part += x; parent[key] = part`. The second step has stored
the values, and by the third a lazy key such as `v < 0` may select other elements.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Origin:
    """The subscript that gave a view. `mode` tells `oindex` and `vindex` from plain brackets."""

    parent: object
    key: object
    mode: int = 0
    is_updated: bool = False


def note_update(view: Any) -> None:
    if (origin := getattr(view, "_origin", None)) is not None:
        origin.is_updated = True


def is_stored_already(values: Any, parent: object, key: object, mode: int = 0) -> bool:
    """Whether this is the assignment that ends an in-place operator on that very subscript."""
    origin = getattr(values, "_origin", None)
    if not isinstance(origin, Origin):
        return False
    was_updated, origin.is_updated = origin.is_updated, False
    return was_updated and origin.parent is parent and origin.key is key and origin.mode == mode
