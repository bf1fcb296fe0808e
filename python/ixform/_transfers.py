"""The methods of a view that read and write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _futures
from ._computed import Computing
from ._elements import to_json_text, to_numpy
from ._keys import Sizes, to_sizes
from ._progress import Progress, following
from ._values import to_values
from ._writing import Writer

if TYPE_CHECKING:
    from ._view import View


class Transferring(Computing):
    __slots__ = ()

    if TYPE_CHECKING:
        _dtype: np.dtype[Any]

        def _with(self, core: _core.View) -> View: ...
        def _adopt(self, core: _core.View) -> View: ...

    def read(self, out: NDArray[Any] | None = None, *, progress: Progress = None) -> NDArray[Any]:
        """Reads into a new array, or into `out`, which has the view's shape and type.

        `progress` is True for a bar, or a function of the stored bytes that are done and the total.
        """
        if progress is not None:
            with following(progress, _core.count_bytes_to_read(self._core)):
                return self.read(out)
        dtype = self._dtype
        if out is None:
            if dtype.hasobject:
                return read_batch([self])[0]
            return self._core.read_new(np.empty, dtype)  # type: ignore[return-value]
        if dtype.names and getattr(out, "dtype", None) == f"V{dtype.itemsize}":
            self.read(out.view(dtype))
            return out
        if not isinstance(out, np.ndarray) or not np.can_cast(dtype, out.dtype, "equiv"):
            raise TypeError(f"out must be a NumPy array of {dtype}")
        if out.dtype != dtype or dtype.hasobject:
            if out.shape != self.shape:
                raise ValueError(f"the view has shape {self.shape}, but out has {out.shape}")
            np.copyto(out, self.read())
            return out
        self._core.read_into(out)
        return out

    def blocks(self, memory: int = 256 << 20) -> Iterator[tuple[tuple[slice, ...], NDArray[Any]]]:
        """Reads the view once, in blocks of at most `memory` bytes: their slices and values.

        Blocks share no chunk, as far as the memory allows.
        """
        blocks, dtype = _core.Blocks.create(self._core, to_sizes([memory])[0]), self.dtype

        read: Iterator[Any] = iter(blocks.next, None)
        return (
            (
                tuple(slice(at, at + size) for at, size in zip(origin, shape, strict=True)),
                to_numpy(values, shape, dtype),
            )
            for origin, shape, values in read
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a view must be read, which makes a copy")
        return np.asarray(self.read(), dtype)

    def write(self, values: ArrayLike, *, progress: Progress = None) -> None:
        """Broadcasts and stores the values. Each chunk or shard is replaced atomically.

        Numbers may round to a floating-point type, and any other loss is an error before anything
        is stored. A view is matched by labels, and converted to this one's packing, missing value
        and epoch. What a masked array masks is stored as missing.
        """
        if progress is not None:
            with following(progress, self.nbytes, of_writing=True):
                return self.write(values)
        return self._core.write(*to_values(values, self._core, self._dtype))

    def read_async(self, out: NDArray[Any] | None = None) -> Future[NDArray[Any]]:
        """Starts `read` in the background. Leave `out` alone until the future is done."""
        return _futures.read_async(self._core, self._dtype, out)

    def write_async(self, values: ArrayLike) -> Future[None]:
        """Copies the values, and starts `write` in the background. A thread's writes stay in order.

        If it fails and nobody asks the future, that is printed, and the program exits with 1.
        """
        return _futures.write_async(self._core, to_values(values, self._core, self.dtype))

    def resize(self, shape: Sizes) -> View:
        """Changes the shape of the stored array, and of this view of all of it, which it returns.

        Elements that fall outside are erased.
        """
        return self._adopt(self._core.resize(to_sizes(shape)))

    def append(self, values: ArrayLike, axis: int | str = 0) -> View:
        """Adds values to the end of the stored array, and of this whole view, which it returns.

        It converts them as `write` does. It is atomic, among processes too.
        """
        added = to_values(values, self._core, self.dtype)
        return self._adopt(self._core.append(*added, *self._find_axes([axis])))

    def update_attributes(self, attributes: Mapping[str, Any]) -> View:
        """Stores these attributes of the array, keeps the others, and returns this view."""
        return self._adopt(_core.update_attributes(self._core, to_json_text(dict(attributes))))

    def writer(self, memory: int = 256 << 20) -> Writer:
        """Gathers writes within `memory` bytes, and stores each chunk or shard once."""
        core = _core.Writer(self._core, to_sizes([memory])[0])
        return Writer(core, self._with(core.view()))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of a view of {self.size} elements is ambiguous")
        return bool(self.read())

    def __int__(self) -> int:
        return int(self.read())

    def __float__(self) -> float:
        return float(self.read())

    def __format__(self, spec: str) -> str:
        return format(self.read(), spec) if spec and not self.shape else super().__format__(spec)


def read_batch(views: Iterable[Transferring]) -> list[NDArray[Any]]:
    """Reads several views, decoding only once a chunk that views of one opened array share."""
    listed = list(views)
    for i, view in enumerate(listed):
        if not isinstance(view, Transferring):
            raise TypeError(f"item {i} is a {type(view).__name__}, not a view")
    results = _core.read_batch([view._core for view in listed])
    return [
        to_numpy(result, view.shape, view.dtype)
        for result, view in zip(results, listed, strict=True)
    ]
