"""Finishes background writes while the stores that are written in Python still work."""

from __future__ import annotations

import atexit
import concurrent.futures.thread  # noqa: F401 - so that its hook, which ends asyncio.to_thread, runs after ours
import contextlib
import os
import sys
import threading

from . import _core


def _after_main_thread() -> None:
    """Other threads may go on for long, so this cancels nothing."""
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.parent_process() is not None:
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=_end_worker, daemon=False).start()
    # The last to be registered runs first, and so before zarr-python stops its loop.
    atexit.register(_core.finish_background_work)
    _core.finish_writes()


def _end_worker() -> None:
    """A worker of multiprocessing ends by os._exit, once its threads have ended."""
    own = threading.current_thread()
    while others := [
        t for t in threading.enumerate() if t.is_alive() and not t.daemon and t != own
    ]:
        others[0].join()
    _core.finish_background_work()
    if _core.report_lost_writes():
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        os._exit(1)


atexit.register(_core.finish_background_work)
# It is too late for that if the program is already exiting.
with contextlib.suppress(RuntimeError):
    threading._register_atexit(_after_main_thread)  # type: ignore[attr-defined]
