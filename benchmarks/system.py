"""Figures that need files, a server or a process of their own: system.py [NAME...]"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

import ixform

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/python"))

# What was measured, its value, and its bound.
Figures = Iterator[tuple[str, float, float]]


def seconds(call: Callable[[], object], repeat: int = 15) -> float:
    return float(np.median(timeit.repeat(call, number=1, repeat=repeat)))


def noise(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    return np.random.default_rng(0).integers(32, size=shape, dtype="u1").astype(dtype)


def peak_megabytes(*command: str | Path) -> float:
    """A small process starts the command, since a child inherits its parent's peak."""
    child = "os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])"
    program = f"import os, sys; print(os.wait4({child}, 0)[2].ru_maxrss)"
    kibibytes = int(subprocess.check_output([sys.executable, "-S", "-c", program, *command]))
    return kibibytes * 1024 / 1e6


def http_latency(folder: Path) -> Figures:
    from servers import FileServer

    ixform.create(folder / "a", (256, 1000), "i4", (1, 1000), sync=False).write(1)
    with FileServer(folder) as server:
        server.intercept = lambda handler: time.sleep(0.02)
        with multiprocessing.get_context("spawn").Pool(1) as client:
            taken = client.apply(seconds, [ixform.open(f"{server.url}/a").read, 5])
    yield "256 chunks at 20 ms each, over 256 round trips", taken / (256 * 0.02), 0.1


def hdf5(folder: Path) -> Figures:
    with h5py.File(folder / "f.h5", "w") as file:
        for count in 10**3, 10**6:
            file.create_dataset(str(count), data=np.arange(4 * count), chunks=(4,))
        file.create_dataset("frames", data=noise((8, 1000, 1000), "u2"), chunks=(1, 1000, 1000))
    group = ixform.open(folder / "f.h5")
    few, many = (seconds(group[str(n)][2 * n : 2 * n + 4].read, 200) for n in (10**3, 10**6))
    yield "one chunk of 10^6, over one of 10^3", many / few, 1.5
    frames = group["frames"]
    yield "[:3:2] over [:2]", seconds(frames[:3:2].read, 200) / seconds(frames[:2].read, 200), 1.5


def read_memory(folder: Path) -> Figures:
    view = ixform.create(
        folder / "a", (1000, 500, 500), "f4", (4, 250, 250), (100, 500, 500), sync=False
    )
    view.write(noise((500, 500), "f4"))

    def beyond_the_result(rows: int) -> float:
        program = f"import ixform; ixform.open({str(folder / 'a')!r})[:{rows}].read()"
        return peak_megabytes(sys.executable, "-c", program) - rows

    idle = beyond_the_result(0)
    for rows in 100, 1000:
        yield f"MB beyond a result of {rows} MB", beyond_the_result(rows) - idle, 16


def copy_memory(folder: Path) -> Figures:
    frames = ixform.create(folder / "frames", (1000, 1000, 1000), "f4", (1, 1000, 1000), sync=False)
    frames.write(noise((1000, 1000), "f4"))
    command = ROOT / "bazel-bin/cli/ixform", "copy", folder / "frames", folder / "series"
    began = time.monotonic()
    peak = peak_megabytes(*command, "--chunks", "1000,20,20", "--memory", "256M")
    taken = time.monotonic() - began
    assert np.array_equal(
        ixform.open(folder / "series")[::111, ::7].read(), frames[::111, ::7].read()
    )
    yield f"peak MB of a 4 GB copy with --memory 256M, in {taken:.0f} s", peak, 384


def advice(folder: Path) -> Figures:
    shapes = [(1, 2088, 2784, 1), (1, 1044, 1392, 1), (1, 1044, 928, 1), (1, 522, 696, 1)]
    keys = np.s_[:, 1024:1536, 1024:2048], np.s_[4:20]
    frame = noise((4176, 5568, 1), "i2")
    copies = {
        shape: ixform.create(folder / str(shape), (24, *frame.shape), "i2", shape, sync=False)
        for shape in shapes
    }
    for copy in copies.values():
        copy.write(frame)
    os.sync()
    views = [copies[shapes[0]][key] for key in keys]
    for view in views:
        view.read()  # The timed laps find their files in the page cache, so the sample must too.
    ranking = ixform.advise(views, candidates=shapes)
    timed = {shape: [seconds(copy[key].read, 7) for key in keys] for shape, copy in copies.items()}
    for entry in ranking:
        times = entry["seconds"], sum(timed[entry["chunks"]])
        print("| {} | {:.0f} | {:.0f} |".format(entry["chunks"], *(1e3 * each for each in times)))
    yield (
        "the first in rank, over the fastest",
        sum(timed[ranking[0]["chunks"]]) / min(map(sum, timed.values())),
        1.15,
    )


if __name__ == "__main__":
    missed = False
    for name in sys.argv[1:] or ["http_latency", "hdf5", "read_memory", "copy_memory", "advice"]:
        with tempfile.TemporaryDirectory() as scratch:
            for what, value, most in globals()[name](Path(scratch)):
                print(
                    f"{name}: {what}: {value:.3g} (at most {most})",
                    "MISSED" * (value > most),
                    flush=True,
                )
                missed |= value > most
    sys.exit(missed)
