"""The buffered writer, and the arguments that all ways of making an array share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from . import _core
from ._elements import to_fill_json, to_json_text
from ._keys import to_chunk_sizes, to_integer, to_labels

if TYPE_CHECKING:
    from ._view import View, WritableIndexer

Codecs = Sequence[str | Mapping[str, Any]]


class Writer:
    """Gathers writes, and stores each chunk or shard once, as soon as all of it is written.

    It takes assignments as its view does. Leaving a `with` block closes it, even on an exception.
    So does dropping it, but an error can then only be printed, and make the program exit with 1.
    """

    def __init__(self, core: _core.Writer, view: View) -> None:
        self._core = core
        self._view = view

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self._view[key] = values

    @property
    def oindex(self) -> WritableIndexer:
        return self._view.oindex

    @property
    def vindex(self) -> WritableIndexer:
        return self._view.vindex

    def flush(self) -> None:
        """Stores all that it holds, waits for that, and raises the first error."""
        self._core.flush()

    def close(self) -> None:
        """Stores the rest, waits for everything, and raises the first error."""
        self._core.close()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def to_attributes(attributes: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return None if attributes is None else dict(attributes)


def to_create_options(type_name: str, **given: Any) -> dict[str, Any]:
    fill_value = to_fill_json(given["fill_value"], type_name)
    # A copy takes no value to mean the source's, so there a zero must stay one.
    if fill_value is None and given["fill_value"] is not None:
        fill_value = "" if type_name == "string" else 0
    labels = () if given["labels"] is None else given["labels"]
    return {
        "chunks": [] if given["chunks"] is None else to_chunk_sizes(given["chunks"]),
        "shards": [] if given["shards"] is None else to_chunk_sizes(given["shards"]),
        "zarr_format": to_integer(given["zarr_format"], bits=32),
        "fill_value": to_json_text(fill_value),
        "codecs": to_json_text(given["codecs"]),
        "attributes": to_json_text(to_attributes(given["attributes"])),
        "labels": to_labels("" if label is None else label for label in labels),
        "overwrite": bool(given["overwrite"]),
        "sync": bool(given["sync"]),
    }
