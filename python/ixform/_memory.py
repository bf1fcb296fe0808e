"""NumPy arrays as views of the core."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._elements import encode_strings, to_type_name


def to_core_view(array: ArrayLike) -> _core.View:
    """Shares the array's memory, unless it holds strings or numbers in a foreign byte order."""
    values = np.asarray(array)
    if not values.dtype.isnative and not values.dtype.names:
        values = values.astype(values.dtype.newbyteorder("="))
        values.flags.writeable = False
    if values.dtype.kind not in "TO":
        return _core.from_array(values, to_type_name(values.dtype), values.flags.writeable)
    name = "bytes" if values.size and isinstance(values.flat[0], bytes) else "string"
    return _core.from_strings(name, values.shape, encode_strings(values, name))
