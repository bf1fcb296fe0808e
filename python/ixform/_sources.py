"""The former names of what `_memory` has."""

from __future__ import annotations

from typing import Any

from ._memory import to_core_view

Call = Any
Source = Any


def array_source(array: Any) -> Any:
    from ._view import View

    return View(to_core_view(array))
