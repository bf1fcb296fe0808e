"""Lazy selections of Zarr and HDF5 arrays, with NumPy's answers.

era5 = ixform.open("era5.zarr")
batch = era5[0:800:4, [7, 2, 30], 0]  # No I/O.
values = batch.read()
"""

from ._context import Context
from ._core import Piece
from ._create import advise, copy, create
from ._dims import Dims
from ._keys import Ranges, ranges
from ._mfdataset import open_mfdataset
from ._open import Group, open
from ._plan import Plan, plan
from ._transform import IndexTransform, normalize_ndsel
from ._view import View, concat, from_array, full, read_batch, stack

__all__ = [
    "Context",
    "Dims",
    "Group",
    "IndexTransform",
    "Piece",
    "Plan",
    "Ranges",
    "View",
    "advise",
    "concat",
    "copy",
    "create",
    "from_array",
    "full",
    "normalize_ndsel",
    "open",
    "open_mfdataset",
    "plan",
    "ranges",
    "read_batch",
    "stack",
]
