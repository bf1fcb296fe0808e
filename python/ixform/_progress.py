"""Shows how far a long operation has come."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _core

Report = Callable[[int, int], object]

# True for a bar, or a function of the bytes done and the total.
Progress = bool | Report | None


@contextlib.contextmanager
def reporting(progress: Progress) -> Iterator[Report | None]:
    """The function to call with the bytes done and the total, if there is one."""
    if callable(progress):
        yield progress
    elif progress is None or progress is False:
        yield None
    elif progress is True:
        with contextlib.closing(_Bar()) as bar:
            yield bar.show
    else:
        raise TypeError(f"progress must be True or a function, not {type(progress).__name__}")


@contextlib.contextmanager
def following(progress: Progress, total: int, *, of_writing: bool = False) -> Iterator[None]:
    """Reports the bytes that this thread reads or writes within the block."""
    with reporting(progress) as report:
        if report is None:
            yield
            return
        report(0, total)
        scope = _core.ProgressScope(
            lambda read, written: report(min(written if of_writing else read, total), total)
        )
        with contextlib.closing(scope):
            yield
        report(total, total)


class _Bar:
    """That of tqdm, or else a percentage on the standard error stream."""

    def __init__(self) -> None:
        self._percent: int | None = None
        self._tqdm: Any = None
        with contextlib.suppress(ImportError):
            tqdm = importlib.import_module("tqdm.auto").tqdm
            self._tqdm = tqdm(unit="B", unit_scale=True, unit_divisor=1024)

    def show(self, done: int, total: int) -> None:
        if self._tqdm is not None:
            self._tqdm.total = total
            self._tqdm.update(done - self._tqdm.n)
        elif (percent := 100 * done // total if total else 100) != self._percent:
            self._percent = percent
            print(f"\r{percent}%", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._tqdm is not None:
            self._tqdm.close()
        elif self._percent is not None:
            print(file=sys.stderr)
