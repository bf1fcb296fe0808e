from collections.abc import Callable, Sequence
from typing import Any

from .context import Context
from .view import View

def create(
    location: bytes, shape: Sequence[int], dtype: str, options: dict[str, Any], context: Context, /
) -> View: ...
def copy(
    view: View,
    location: bytes,
    options: dict[str, Any],
    memory: int,
    progress: Callable[[int, int], object],
    context: Context,
    /,
) -> View: ...
