"""Many files as one xarray dataset."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._context import Context

if TYPE_CHECKING:
    import xarray

_Path = str | bytes | os.PathLike[str]


def open_mfdataset(
    paths: _Path | Iterable[_Path],
    concat_dim: str,
    *,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    context: Context | None = None,
    **decoding: Any,
) -> xarray.Dataset:
    """Joins netCDF files or Zarr groups along a dimension, as one lazy dataset without Dask.

    paths: in the order to join them, or a pattern such as "daily/*.nc", whose matches are sorted.
    concat_dim: a dimension of the files, or a new one along which to stack their data variables.
    decoding: xarray's options, such as `decode_times`.

    Opening reads the coordinate of `concat_dim` from each file. Any other variable of a file is
    opened when a read touches it, checked against the first file's, and decoded by its own
    attributes. All attributes, and the variables without `concat_dim`, are the first file's.
    """
    from ._xarray_joined import join_files

    if isinstance(paths, str | bytes | os.PathLike):
        pattern = os.path.expanduser(os.fsdecode(paths))
        is_literal = "://" in pattern or os.path.exists(pattern)
        paths = [pattern] if is_literal else sorted(glob.glob(pattern))
        if not paths:
            raise FileNotFoundError(f"no file matches {pattern}")
    places = [_to_place(os.fsdecode(path)) for path in paths]
    if not places:
        raise ValueError("there are no files to join")
    return join_files(places, concat_dim, group, drop_variables, context, decoding)


def _to_place(path: str) -> str:
    """A read may come after a change of directory, or in another process."""
    return path if "://" in path else os.path.join(os.getcwd(), os.path.expanduser(path))
