"""Reads and writes in the background, as standard futures."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from . import _core, _exit  # noqa: F401 - it finishes the writes at exit
from ._elements import to_numpy
from ._values import Values

T = TypeVar("T")
_unsettled: set[_Operation[Any]] = set()


class _Operation(Future[T]):
    """It never counts as running, since it can be cancelled until it ends."""

    def __init__(
        self, native: _core.Operation, finish: Callable[[], T], *, has_effects: bool
    ) -> None:
        super().__init__()
        self._native = native
        self._finish = finish
        self._has_effects = has_effects
        self._is_unwanted = False
        _unsettled.add(self)
        native.watch(self._settle)

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if timeout is None and not self.done():
            # Unlike Python's own wait, this lends the core that a codec may be holding.
            self._native.wait()
        error = super().exception(timeout)
        if error is not None:
            self._native.mark_as_heard()
        return error

    def cancel(self) -> bool:
        """Stops the work. Once it returns, nothing more is written to `out` or to the store."""
        self._is_unwanted = True
        self._native.cancel()
        if self._has_effects:
            self._native.wait()
        return super().cancel()

    def _settle(self, was_cancelled: bool, failure: BaseException | None) -> None:
        _unsettled.discard(self)
        if was_cancelled and self._is_unwanted:
            super().cancel()
        elif was_cancelled and not threading.main_thread().is_alive():
            # The program is exiting. An error would only make a daemon thread print a traceback.
            return
        if not self.set_running_or_notify_cancel():
            return
        if failure is not None:
            self.set_exception(failure)
            return
        try:
            result = self._finish()
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(result)


def _fail_inherited() -> None:
    """The threads of the parent's operations are gone, and may have held the futures' locks."""
    while _unsettled:
        operation = _unsettled.pop()
        Future.__init__(operation)
        operation.set_exception(OSError("the operation belongs to the parent process"))


os.register_at_fork(after_in_child=_fail_inherited)


def read_async(
    core: _core.View, dtype: np.dtype[Any], out: NDArray[Any] | None
) -> Future[NDArray[Any]]:
    shape = core.shape()
    if out is not None:
        if not isinstance(out, np.ndarray) or not np.can_cast(dtype, out.dtype, "equiv"):
            raise TypeError(f"out must be a NumPy array of {dtype}")
        if out.shape != shape:
            raise ValueError(f"the view has shape {shape}, but out has {out.shape}")
        if out.dtype == dtype and not dtype.hasobject:
            into = _core.read_into_async(core, out)
            return _Operation(into, lambda: out, has_effects=True)
    native = _core.read_async(core)

    def finish() -> NDArray[Any]:
        values = to_numpy(cast(_core.Array, native.fetch()), shape, dtype)
        if out is None:
            return values
        np.copyto(out, values)
        return out

    return _Operation(native, finish, has_effects=False)


def write_async(target: _core.View, values: Values) -> Future[None]:
    return _Operation(_core.write_async(target, *values), lambda: None, has_effects=True)
