"""Hunts for work at which ixform loses, over formats, codecs, types, chunks and operations.

    ./dev python benchmarks/sweep.py [PATTERN...] [--all] [--cpu] [--json OUT] [--worst N]

A cell is named format/codec/type/chunk/operation, as in zarr3/zstd/f4/1MB/read-points, and is run
if any of the regular expressions is found in its name. The slowest come first. Each ratio is
another time over ixform's, so that below 1 ixform loses:

    peer    the fastest peer, by its own slices or by the bounding box and NumPy
    box     ixform itself, by the bounding box and NumPy
    floor   the bare codec and system calls for all the touched chunks, on every core, and one copy
            of the result. A read that needs only part of a chunk can beat it

Values are checked. Files are in the page cache, no decoded chunk is kept, and no write is synced.
"""

import argparse
import json
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sweep_arrays import (
    Array,
    Layout,
    Peer,
    every_layout,
    measurements,
    store,
    usual_layouts,
    work_on_a_chunk,
)

import ixform

Key = tuple[Any, ...]
Shape = tuple[int, ...]
Clock = Callable[[], float]
ALL = slice(None)


def some(size: int, count: int) -> Array:
    return np.random.default_rng(size).permutation(size)[: max(count, 1)]


def scattered(shape: Shape, share: float) -> Array:
    return np.random.default_rng(0).integers(0, 1000, shape, "u2") < 1000 * share


def ball(shape: Shape) -> Array:
    z, y, x = np.ix_(*(np.linspace(-1, 1, size + 2, dtype="f4")[1:-1] ** 2 for size in shape))
    return np.asarray(x < 1 - z - y)


def windows(array: Any, size: int) -> Any:
    if isinstance(array, ixform.View):
        return array.windows(size, 0)
    return np.lib.stride_tricks.sliding_window_view(array, size, 0)


SELECTIONS: dict[str, Callable[[Shape], Key]] = {
    "whole": lambda s: (ALL, ALL, ALL),
    "element": lambda s: tuple(size // 2 for size in s),
    "plane": lambda s: (s[0] // 2, ALL, ALL),
    "across": lambda s: (ALL, ALL, s[2] // 2),
    "box": lambda s: tuple(slice(size // 5, size * 4 // 5 + 1) for size in s),
    "steps": lambda s: (slice(None, None, 2), slice(None, None, 3), slice(None, None, 2)),
    "reversed": lambda s: (slice(None, None, -1),) * 3,
    "sorted-rows": lambda s: (ALL, np.sort(some(s[1], s[1] // 4)), ALL),
    "shuffled-rows": lambda s: (ALL, some(s[1], s[1] // 2), ALL),
    "shuffled-columns": lambda s: (ALL, ALL, some(s[2], s[2] // 2)),
    "outer": lambda s: np.ix_(*(some(size, size // 3) for size in s)),
    "few-points": lambda s: tuple(np.random.default_rng(0).integers(0, s, (100, 3)).T),
    "points": lambda s: np.unravel_index(some(math.prod(s), min(math.prod(s) // 20, 10**5)), s),
    "sparse-mask": lambda s: (scattered(s, 0.01),),
    "dense-mask": lambda s: (scattered(s, 0.4),),
    "solid-mask": lambda s: (ball(s),),
    "plane-mask": lambda s: (ALL, scattered(s[1:], 0.4)),
}
WRITES = ("whole", "element", "box", "steps", "shuffled-rows", "points", "dense-mask")

# Each has the same spelling for a view and for NumPy's array.
COMPUTATIONS: dict[str, Callable[[Any], Any]] = {
    "transpose": lambda a: a.T,
    "convert": lambda a: a.astype("c8" if a.dtype.kind == "c" else "f2"),
    "expression": lambda a: a * 2 + 1,
    "differences": lambda a: a[1:] - a[:-1],
    "mean-of-planes": lambda a: a.mean(0),
    "sum-of-rows": lambda a: a.sum(2),
    "rolling-mean": lambda a: windows(a, 2).mean(-1),
}
OPERATIONS = [
    *(f"compute-{name}" for name in COMPUTATIONS),
    *(f"read-{name}" for name in SELECTIONS),
    *(f"write-{name}" for name in WRITES),
    "fill-box",
]


@dataclass
class Cell:
    name: str
    seconds: float
    peer: str
    peer_seconds: float
    box_seconds: float
    floor_seconds: float

    @property
    def ratio(self) -> float:
        return min(self.peer_seconds, self.box_seconds) / self.seconds


def fastest(call: Callable[[], object], clock: Clock) -> float:
    """The least time of up to 9 laps. A long call gets fewer."""
    laps: list[float] = []
    while len(laps) < 9 and sum(laps) < (0.02 if len(laps) > 1 else 0.1):
        start = clock()
        call()
        laps.append(clock() - start)
    return max(min(laps), 1e-7)


def split_at_box(key: Key, shape: Shape) -> tuple[Key, Key]:
    """The key's bounding box, and the key within that. A mask's box is all that it covers."""
    box: list[slice] = []
    inner: list[Any] = []
    for term in key:
        if isinstance(term, slice):
            picked = range(shape[len(box)])[term]
            box.append(slice(min(picked), max(picked) + 1))
            inner.append(slice(None, None, term.step))
        elif np.asarray(term).dtype == bool:
            box += [ALL] * term.ndim
            inner.append(term)
        else:
            box.append(slice(int(np.min(term)), int(np.max(term)) + 1))
            inner.append(term - box[-1].start)
    return tuple(box), tuple(inner)


def count_touched(key: Key, layout: Layout) -> tuple[int, int]:
    """How many chunks the key touches, and how many of those it covers."""
    selected = np.zeros(layout.shape, bool)
    selected[key] = True
    pairs = zip(layout.shape, layout.chunks, strict=True)
    by_chunk = selected.reshape([n for size, chunk in pairs for n in (size // chunk, chunk)])
    return int(by_chunk.any((1, 3, 5)).sum()), int(by_chunk.all((1, 3, 5)).sum())


def ways_of(peer: Peer, key: Key, shape: Shape, values: Any) -> list[Callable[[], object]]:
    """By the bounding box, and then by the key itself if any peer takes it. None is a read."""
    box, inner = split_at_box(key, shape)
    is_plain = all(
        isinstance(term, int) or (isinstance(term, slice) and (term.step or 1) > 0) for term in key
    )
    is_box = is_plain and all(getattr(term, "step", None) is None for term in key)

    def read_box() -> Array:
        return np.ascontiguousarray(peer.read(box)[inner])

    def write_box() -> None:
        assert peer.write is not None
        part = peer.read(box)
        part[inner] = values
        peer.write(box, part)

    direct: Callable[[], object] = partial(peer.read, key)
    if values is not None and peer.write is not None:
        direct = partial(peer.write, key, values)
    by_box = read_box if values is None else write_box
    return [direct] if is_box else [by_box, direct] if is_plain else [by_box]


def time_computation(
    compute: Callable[[Any], Any], view: Any, peers: dict[str, Peer], clock: Clock
) -> tuple[float, str, float, float]:
    """The times of ixform, of the fastest peer with NumPy, and of ixform's read with NumPy."""

    def in_numpy(read: Callable[[Key], Array]) -> Array:
        return np.ascontiguousarray(compute(read((ALL, ALL, ALL))))

    by_box = partial(in_numpy, lambda key: view[key].read())
    np.testing.assert_allclose(compute(view).read(), by_box(), rtol=1e-5)
    peer_seconds, peer = min(
        (fastest(partial(in_numpy, peer.read), clock), name) for name, peer in peers.items()
    )
    return fastest(lambda: compute(view).read(), clock), peer, peer_seconds, fastest(by_box, clock)


def sweep(layout: Layout, operations: list[str], folder: Path, clock: Clock) -> Iterator[Cell]:
    model = measurements(layout.shape, layout.dtype)
    stored = store(layout, model, folder / "array")
    is_writable = all(peer.write for peer in stored.peers.values())
    try:
        context = ixform.Context(cache_bytes=0)
        view: Any = ixform.open(
            stored.location, "r+" if is_writable else "r", context=context, sync=False
        )
    except (OSError, ValueError) as error:
        print(f"{layout} is skipped: {error}", file=sys.stderr)
        return
    ours = Peer(lambda key: view[key].read(), view.__setitem__)
    load, save = (fastest(work, clock) for work in work_on_a_chunk(layout, model, folder / "chunk"))
    cores = 1 if clock is time.process_time else len(os.sched_getaffinity(0))

    for seed, operation in enumerate(operations, 1):
        verb, selection = operation.split("-", 1)
        if verb == "compute":
            times = time_computation(COMPUTATIONS[selection], view, stored.peers, clock)
            chunks = math.prod(layout.shape) // math.prod(layout.chunks)
            yield Cell(f"{layout}/{operation}", *times, chunks * load / min(cores, chunks))
            continue
        if verb != "read" and not is_writable:
            continue
        key = SELECTIONS[selection](layout.shape)
        result = np.array(model[key])
        values: Any = None
        call: Callable[[], Any] = partial(ours.read, key)
        if verb == "read":
            is_right = np.array_equal(call(), result)
        else:
            values = 7 if verb == "fill" else measurements(result.shape, layout.dtype, seed)
            model[key] = values
            call = partial(view.__setitem__, key, values)
            call()
            is_right = np.array_equal(stored.peers["tensorstore"].read(...), model)
        if not is_right:
            raise AssertionError(f"{layout}/{operation} gives wrong values")

        seconds = fastest(call, clock)
        by_box = ways_of(ours, key, layout.shape, values)[0]
        peer_seconds, peer = min(
            (fastest(way, clock), name)
            for name, peer in stored.peers.items()
            for way in ways_of(peer, key, layout.shape, values)
        )
        touched, covered = count_touched(key, layout)
        work = touched * load if verb == "read" else touched * save + (touched - covered) * load
        if verb == "read" and layout.codec == "raw":
            work = 0
        floor = work / min(cores, touched) + fastest(result.copy, clock)
        # A box is its own bounding box, and timing it again would only show noise.
        box_seconds = seconds if isinstance(by_box, partial) else fastest(by_box, clock)
        yield Cell(f"{layout}/{operation}", seconds, peer, peer_seconds, box_seconds, floor)


def report(cells: list[Cell], worst: int) -> None:
    print(f"{'cell':48} {'ms':>9} {'peer':>7} {'box':>7} {'floor':>7}  fastest peer")
    for cell in cells[:worst]:
        others = (cell.peer_seconds, cell.box_seconds, cell.floor_seconds)
        ratios = " ".join(f"{other / cell.seconds:7.2f}" for other in others)
        print(f"{cell.name:48} {cell.seconds * 1e3:9.3f} {ratios}  {cell.peer}")
    gains = [cell.peer_seconds / cell.seconds for cell in cells]
    print(
        f"{len(cells)} cells, {geometric_mean(gains):.2f} times the fastest peer;",
        f"{sum(gain < 1 for gain in gains)} lose to it, and",
        f"{sum(cell.box_seconds < 0.9 * cell.seconds for cell in cells)} to their box by over 10%",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--all", action="store_true", help="every combination, which takes hours")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, on a busy machine")
    parser.add_argument("--json", type=Path, help="write all the cells here")
    parser.add_argument("--worst", type=int, default=40, help="how many cells to print")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    chosen = re.compile("|".join(arguments.patterns))
    cells: list[Cell] = []
    for layout in every_layout() if arguments.all else usual_layouts():
        if operations := [name for name in OPERATIONS if chosen.search(f"{layout}/{name}")]:
            print(layout, file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                cells += sweep(layout, operations, Path(folder), clock)
    if not cells:
        sys.exit("no cell was run")
    cells.sort(key=lambda cell: cell.ratio)
    report(cells, arguments.worst)
    if arguments.json:
        rows = [asdict(cell) | {"ratio": cell.ratio} for cell in cells]
        arguments.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
