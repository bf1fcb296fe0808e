"""Times ixform and its peers on the same reads, and prints the table in docs/performance.md.

    ./dev python benchmarks/compare.py [NAME...] [--data FOLDER] [--chart OUT.svg]

A lap runs each library once, from the NumPy index to a new NumPy array. Files are in the page
cache, nothing keeps decoded chunks, and no write waits for the disk. The data takes about 600 MB.
"""

import argparse
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import h5py
import numpy as np
import tensorstore
import zarr
import zarr_indexing
import zarrista
import zarrs
from numpy.typing import NDArray

import ixform

RANDOM = np.random.default_rng(0)
ROW, CHUNK = 1450, 91_549  # A row of a sparse matrix, and a chunk of its values.
DATES = {"shape": (60_632, 4, 1, 10), "dtype": "f8", "chunks": (7579, 1, 1, 5)}
SPARSE = {"shape": (512 * CHUNK,), "dtype": "f4", "chunks": (CHUNK,), "shards": (64 * CHUNK,)}
FRAMES = {"shape": (16, 1000, 1000), "dtype": "u2", "chunks": (1, 1000, 1000)}
BLOSC_ZSTD = {
    "name": "blosc",
    "configuration": {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "typesize": 2},
}
ARRAYS: dict[str, dict[str, Any]] = {
    "image": {
        "shape": (149_568, 66_369, 3),
        "dtype": "u1",
        "chunks": (1, 66_369, 3),
        "compressors": None,
        "zarr_format": 2,
    },
    "dates-raw": {**DATES, "compressors": None},
    "dates": DATES,
    "unwritten": {**SPARSE, "shape": (130 * 976 * CHUNK,), "shards": (976 * CHUNK,)},
    "sparse-raw": {**SPARSE, "compressors": None},
    "sparse": SPARSE,
    "frames.h5": FRAMES,
    "gzip.h5": {**FRAMES, "compression": 1, "shuffle": True},
    "satellite": {
        "shape": (6, 4176, 5568, 1),
        "dtype": "i2",
        "chunks": (1, 1044, 1392, 1),
        "compressors": BLOSC_ZSTD,
    },
    "weather": {
        "shape": (24, 100, 1, 40_320),
        "dtype": "f4",
        "chunks": (1, 100, 1, 40_320),
        "compressors": {"id": "blosc"},
        "zarr_format": 2,
    },
    "volume": {"shape": (256,) * 3, "dtype": "u2", "chunks": (32,) * 3, "shards": (128,) * 3},
}


@dataclass(frozen=True)
class Case:
    array: str
    key: Any
    how: str = "[]"  # Or oindex, vindex, write or plan.


def rows_of(array: str, count: int) -> tuple[NDArray[Any]]:
    chosen = np.sort(RANDOM.choice(ARRAYS[array]["shape"][0] // ROW, count, replace=False))
    return (np.add.outer(chosen * ROW, np.arange(ROW)).ravel(),)


BATCH = RANDOM.permutation(24)[:8], RANDOM.permutation(100)[:12], slice(None), slice(None, None, 4)
POINTS = tuple(RANDOM.integers(256, size=(3, 10**6)))
CASES = {
    "stepped-rows": Case("image", np.s_[::512]),
    "one-row-raw": Case("dates-raw", np.s_[0, 0, 0, :]),
    "stepped-raw": Case("dates-raw", np.s_[::6063]),
    "stepped-zstd": Case("dates", np.s_[::6063]),
    "whole-raw": Case("dates-raw", np.s_[:]),
    "sorted-plan": Case("unwritten", rows_of("unwritten", 8192), "vindex"),
    "sorted-raw": Case("sparse-raw", rows_of("sparse", 1024), "vindex"),
    "sorted-zstd": Case("sparse", rows_of("sparse", 1024), "vindex"),
    "hdf5-stepped": Case("frames.h5", np.s_[:3:2]),
    "hdf5-gzip": Case("gzip.h5", np.s_[:]),
    "xy-block": Case("satellite", np.s_[:, 1024:1536, 1024:2048]),
    "time-block": Case("satellite", np.s_[1:4]),
    "training-batch": Case("weather", BATCH, "oindex"),
    "random-points": Case("volume", POINTS, "vindex"),
    "write-shards": Case("volume", np.s_[:], "write"),
    "plan-sorted": Case("unwritten", rows_of("unwritten", 8192), "plan"),
    "plan-unsorted": Case("volume", POINTS, "plan"),
    "plan-strided": Case("image", np.s_[::16, ::2], "plan"),
}


def measurements(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Slow steps with noise on top, which compress as real measurements do."""
    steps = np.resize(np.arange(200, dtype="u1").repeat(997), shape)
    return np.asarray(steps + RANDOM.integers(32, size=shape, dtype="u1"), dtype)


def store(name: str, path: Path) -> None:
    options = ARRAYS[name]
    if name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.create_dataset(
                "a", data=measurements(options["shape"], options["dtype"]), **options
            )
        return
    array = zarr.create_array(path, **options)
    if name == "image":
        array[::512] = measurements((293, *array.shape[1:]), array.dtype)
    elif name != "unwritten":
        array[...] = measurements(array.shape, array.dtype)


def open_with_each(path: Path, key: Any) -> Iterator[tuple[str, Any, Callable[[Any], Any]]]:
    """A library's name, its array, and what turns a selection of that into values."""
    if path.suffix == ".h5":
        yield "ixform", ixform.open(path / "a"), ixform.View.read
        yield "h5py", h5py.File(path, rdcc_nbytes=0)["a"], np.asarray
        return
    yield "ixform", ixform.open(path, "r+", sync=False), ixform.View.read
    spec = {
        "driver": "zarr" if (path / ".zarray").exists() else "zarr3",
        "kvstore": f"{path.as_uri()}/",
    }
    context = tensorstore.Context({"file_io_sync": False})
    yield "TensorStore", tensorstore.open(spec, context=context).result(), np.asarray
    yield "zarr-python", zarr.open_array(path, mode="r+"), np.asarray
    with zarr.config.set({"codec_pipeline.path": f"{zarrs.__name__}.ZarrsCodecPipeline"}):
        yield "zarrs", zarr.open_array(path, mode="r+"), np.asarray
    with zarr.config.set({"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}):
        yield "zarr-python, fused", zarr.open_array(path, mode="r+"), np.asarray
    terms = key if isinstance(key, tuple) else (key,)
    if all(type(term) is int or (type(term) is slice and not term.step) for term in terms):
        # zarrista reads only boxes, and keeps a dimension that an integer selects from.
        kept = tuple(d for d, term in enumerate(terms) if type(term) is int)
        native = zarrista.Array.open(zarrista.store.FilesystemStore(str(path)))
        yield "zarrista", native, lambda box: np.squeeze(box.to_numpy(), kept)


def planners(case: Case) -> dict[str, Callable[[], Any]]:
    """Both make, for each chunk, its position and the two transforms. Both return their count."""
    shape, chunks = (ARRAYS[case.array][name] for name in ("shape", "chunks"))

    def select(whole: Any) -> Any:
        return (whole if isinstance(case.key[0], slice) else whole.vindex)[case.key]

    def ours() -> int:
        plan = ixform.plan(select(ixform.IndexTransform.from_shape(shape)), chunks, shape)
        return sum(
            bool((piece.chunk, piece.chunk_transform, piece.result_transform)) for piece in plan
        )

    def theirs() -> int:
        grids = zarr_indexing.dimension_grids_from_chunks(chunks, shape=shape)
        return sum(
            1
            for _ in zarr_indexing.plan_chunks(
                select(zarr_indexing.IndexTransform.from_shape(shape)), grids
            )
        )

    return {"ixform": ours, "zarr-indexing": theirs}


def contestants(case: Case, folder: Path) -> dict[str, Callable[[], Any]]:
    if case.how == "plan":
        return planners(case)
    path = folder / case.array
    if not path.exists():
        store(case.array, path)
    if case.how == "write":
        values = zarr.open_array(path)[case.key]
        return {
            name: partial(array.__setitem__, case.key, values)
            for name, array, _ in open_with_each(path, case.key)
        }

    def read(array: Any, finish: Callable[[Any], Any]) -> Any:
        return finish(getattr(array, case.how, array)[case.key])

    return {
        name: partial(read, array, finish) for name, array, finish in open_with_each(path, case.key)
    }


def time_in_turn(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    ours, *theirs = (call() for call in calls.values())
    if not all(np.array_equal(ours, other) for other in theirs):
        raise SystemExit(f"the results of {list(calls)} differ")
    laps: list[list[float]] = []
    while len(laps) < 9 or sum(map(sum, laps)) < 3:
        stamps = [perf_counter()] + [(call(), perf_counter())[1] for call in calls.values()]
        laps.append(np.diff(stamps).tolist())
    return dict(zip(calls, map(median, zip(*laps, strict=True)), strict=True))


def draw(ratios: dict[str, float]) -> str:
    def x(ratio: float) -> int:
        return round(170 + 190 * math.log10(ratio))

    bottom = 44 + 22 * len(ratios)
    title = "Times faster than the fastest peer, on a log scale"
    shapes = [f'<text x="10" y="20" font-weight="bold">{title}</text>']
    for tick in 1, 10, 100:
        shapes.append(f'<path d="M{x(tick)} 34V{bottom}" stroke="#bbb"/>')
        shapes.append(f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for i, (name, ratio) in enumerate(ratios.items()):
        y = 50 + 22 * i
        shapes.append(f'<text x="130" y="{y + 4}" text-anchor="end">{name}</text>')
        shapes.append(f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="#3b7dc4" stroke-width="14"/>')
        shapes.append(f'<text x="{x(max(ratio, 1)) + 6}" y="{y + 4}">{ratio:.3g}</text>')
    size = f'width="720" height="{bottom + 26}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", choices=list(CASES), metavar="NAME")
    parser.add_argument("--data", type=Path, help="keeps the arrays for the next run")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    print("| Workload | ixform, ms | Fastest peer | Its time, ms | Ratio |")
    print("| --- | ---: | --- | ---: | ---: |")
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.data or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        for name in arguments.names or CASES:
            times = time_in_turn(contestants(CASES[name], folder))
            ours = times.pop("ixform")
            peer = min(times, key=times.__getitem__)
            ratios[name] = times[peer] / ours
            cells = (
                name,
                f"{1e3 * ours:.3g}",
                peer,
                f"{1e3 * times[peer]:.3g}",
                f"{ratios[name]:.3g}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    reads = [ratio for name, ratio in ratios.items() if CASES[name].how != "plan"]
    if reads:
        print(f"\nThe geometric mean, without plan-*, is {geometric_mean(reads):.2f}.")
    if arguments.chart:
        arguments.chart.write_text(draw(ratios))


if __name__ == "__main__":
    main()
