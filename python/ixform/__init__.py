"""Lazy views of Zarr, HDF5, netCDF and TIFF arrays, with NumPy's answers.

```python
era5 = ixform.open("era5.zarr")
batch = era5[0:800:4, [7, 2, 30], 0]  # No I/O.
values = batch.read()
```
"""

from . import _old_pickles  # noqa: F401 (it gives old pickles the names that they load)
from ._appender import Appender
from ._context import Context
from ._copy import advise, copy
from ._core import VERSION as __version__
from ._core import Piece
from ._create import create, create_group
from ._dims import Dims
from ._domain import IndexDomain, OutputMap
from ._group import Group, GroupedDataset
from ._joins import concat, overlay, stack
from ._keys import Ranges, ranges
from ._mfdataset import open_dataset, open_mfdataset
from ._open import open
from ._plan import Plan, plan
from ._prefetch import prefetch
from ._pyramid import write_pyramid
from ._reductions import GroupedView
from ._sparse import CsrView, open_csr
from ._stats import ReadStats
from ._stores import MemoryStore
from ._transfers import read_batch
from ._transform import IndexTransform, align, normalize_ndsel
from ._view import View, from_array, full
from ._where import where
from ._writing import Writer

__all__ = [
    "Appender",
    "Context",
    "CsrView",
    "Dims",
    "Group",
    "GroupedDataset",
    "GroupedView",
    "IndexDomain",
    "IndexTransform",
    "MemoryStore",
    "OutputMap",
    "Piece",
    "Plan",
    "Ranges",
    "ReadStats",
    "View",
    "Writer",
    "__version__",
    "advise",
    "align",
    "concat",
    "copy",
    "create",
    "create_group",
    "from_array",
    "full",
    "normalize_ndsel",
    "open",
    "open_csr",
    "open_dataset",
    "open_mfdataset",
    "overlay",
    "plan",
    "prefetch",
    "ranges",
    "read_batch",
    "stack",
    "where",
    "write_pyramid",
]
