"""The stored arrays of sweep.py, with the peers that can read each and the floor of its chunks."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numcodecs  # type: ignore[import-untyped]
import numpy as np
import scipy.io
import tensorstore
import tifffile
import zarr
from numpy.typing import NDArray
from zarr import codecs as zarr_codecs

Array = NDArray[Any]

CODECS_OF_FORMAT = {
    "zarr3": ("zstd", "raw", "blosc", "gzip"),
    "sharded": ("zstd", "raw", "blosc", "gzip"),
    "zarr2": ("blosc", "raw", "zstd", "gzip"),
    "hdf5": ("gzip", "raw"),
    "tiff": ("gzip", "raw", "zstd", "lzw"),
    "npy": ("raw",),
    "netcdf3": ("raw",),
}
CHUNK_BYTES = {"100B": 100, "10kB": 10**4, "1MB": 10**6, "100MB": 10**8}
DTYPES = ("f4", "u1", "i2", "c16")


@dataclass(frozen=True)
class Layout:
    format: str = "zarr3"
    codec: str = "zstd"
    dtype: str = "f4"
    chunk: str = "1MB"

    def __str__(self) -> str:
        return f"{self.format}/{self.codec}/{self.dtype}/{self.chunk}"

    @property
    def chunks(self) -> tuple[int, ...]:
        elements = CHUNK_BYTES[self.chunk] / np.dtype(self.dtype).itemsize
        if self.format == "tiff":
            side = 16 * max(round(math.sqrt(elements) / 16), 1)
            return (1, side, side)
        return (round(elements ** (1 / 3)),) * 3

    @property
    def shape(self) -> tuple[int, ...]:
        counts = {"100B": (8, 8, 8), "10kB": (4, 8, 8), "1MB": (2, 2, 3), "100MB": (1, 1, 1)}
        return tuple(map(math.prod, zip(counts[self.chunk], self.chunks, strict=True)))


def every_layout() -> Iterator[Layout]:
    for name, codecs in CODECS_OF_FORMAT.items():
        sizes = ["1MB"] if name in ("npy", "netcdf3") else list(CHUNK_BYTES)
        dtypes = ("f4", "i2") if name == "netcdf3" else DTYPES
        yield from (Layout(name, *rest) for rest in itertools.product(codecs, dtypes, sizes))


def usual_layouts() -> list[Layout]:
    """Every format, codec, type and size of chunk, with the rest as it is most often."""
    formats = [Layout(name, codecs[0]) for name, codecs in CODECS_OF_FORMAT.items()]
    small = [replace(layout, chunk="10kB") for layout in formats[:5]]
    others = [
        *(Layout(codec=codec) for codec in ("raw", "gzip")),
        *(Layout(name, "raw", chunk="10kB") for name in ("sharded", "hdf5")),
        *(Layout(codec="blosc", dtype=dtype) for dtype in DTYPES[1:]),
        *(Layout(name, chunk="100B") for name in ("zarr3", "sharded")),
        Layout(codec="blosc", chunk="100MB"),
    ]
    return formats + small + others


def measurements(shape: tuple[int, ...], dtype: Any, seed: int = 0) -> Array:
    """Values that compress to about half."""
    return np.random.default_rng(seed).integers(100, 116, shape, "u1").astype(dtype)


@dataclass
class Peer:
    """Reads and writes by integers and rising slices."""

    read: Callable[[Any], Array]
    write: Callable[[Any, Any], object] | None = None


@dataclass
class Stored:
    location: str
    peers: dict[str, Peer]


def _store_zarr(layout: Layout, values: Array, path: Path) -> Stored:
    is_v2 = layout.format == "zarr2"
    shards = None
    if layout.format == "sharded":
        shards = tuple(map(min, layout.shape, (4 * size for size in layout.chunks)))
    compressors: dict[str, Any] = {
        "raw": None,
        "zstd": numcodecs.Zstd(0) if is_v2 else zarr_codecs.ZstdCodec(),
        "gzip": numcodecs.GZip(1) if is_v2 else zarr_codecs.GzipCodec(level=1),
        "blosc": numcodecs.Blosc() if is_v2 else zarr_codecs.BloscCodec(cname="lz4"),
    }
    zarr.create_array(
        path,
        shape=values.shape,
        dtype=values.dtype,
        chunks=layout.chunks,
        shards=shards,
        compressors=compressors[layout.codec],
        zarr_format=2 if is_v2 else 3,
    )
    spec = {"driver": "zarr" if is_v2 else "zarr3", "kvstore": f"file://{path}/"}
    store = tensorstore.open(spec, context=tensorstore.Context({"file_io_sync": False})).result()
    store[...] = values
    with zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}):
        array: Any = zarr.open_array(path, mode="r+")
    peers = {
        "tensorstore": Peer(lambda key: store[key].read().result(), store.__setitem__),
        "zarrs": Peer(array.__getitem__, array.__setitem__),
    }
    return Stored(str(path), peers)


def _store_hdf5(layout: Layout, values: Array, path: Path) -> Stored:
    with h5py.File(path, "w") as file:
        compression = 1 if layout.codec == "gzip" else None
        file.create_dataset("a", data=values, chunks=layout.chunks, compression=compression)
    return Stored(f"{path}/a", {"h5py": Peer(h5py.File(path, rdcc_nbytes=0)["a"].__getitem__)})


def _store_tiff(layout: Layout, values: Array, path: Path) -> Stored:
    compression = {"raw": None, "gzip": "zlib"}.get(layout.codec, layout.codec)
    tile = layout.chunks[1:]
    tifffile.imwrite(path, values, tile=tile, compression=compression, photometric="minisblack")
    file = tifffile.TiffFile(path)

    def read(key: Any) -> Array:
        pages = range(len(values))[key[0]]
        planes = file.asarray(key=pages, maxworkers=2).reshape(*np.shape(pages), *values.shape[1:])
        return np.ascontiguousarray(planes[..., key[1], key[2]])

    return Stored(str(path), {"tifffile": Peer(read)})


def _store_npy(layout: Layout, values: Array, path: Path) -> Stored:
    with path.open("wb") as file:
        np.save(file, values)
    mapped = np.load(path, mmap_mode="r")
    return Stored(str(path), {"numpy.memmap": Peer(lambda key: np.array(mapped[key]))})


def _store_netcdf3(layout: Layout, values: Array, path: Path) -> Stored:
    with scipy.io.netcdf_file(path, "w") as file:
        for name, size in zip("zyx", values.shape, strict=True):
            file.createDimension(name, size)
        file.createVariable("a", values.dtype, tuple("zyx"))[:] = values
    start = path.stat().st_size - values.nbytes
    mapped = np.memmap(path, values.dtype.newbyteorder(">"), "r", start, values.shape)
    peer = Peer(lambda key: np.array(mapped[key], values.dtype))
    return Stored(f"{path}/a", {"numpy.memmap": peer})


def store(layout: Layout, values: Array, path: Path) -> Stored:
    """A peer writes it, so that every release of ixform reads the same bytes."""
    writers = {
        "hdf5": _store_hdf5,
        "tiff": _store_tiff,
        "npy": _store_npy,
        "netcdf3": _store_netcdf3,
    }
    return writers.get(layout.format, _store_zarr)(layout, values, path)


def work_on_a_chunk(
    layout: Layout, values: Array, path: Path
) -> tuple[Callable[[], object], Callable[[], object]]:
    """Loading one chunk and storing it, with the bare codec and system calls."""
    codecs: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
        "raw": (memoryview, memoryview),
        "zstd": (imagecodecs.zstd_encode, imagecodecs.zstd_decode),
        "gzip": (lambda data: imagecodecs.deflate_encode(data, 1), imagecodecs.deflate_decode),
        "blosc": (numcodecs.Blosc().encode, numcodecs.Blosc().decode),
        "lzw": (imagecodecs.lzw_encode, imagecodecs.lzw_decode),
    }
    encode, decode = codecs[layout.codec]
    chunk = values[tuple(map(slice, layout.chunks))].ravel()
    encoded = encode(chunk)
    path.write_bytes(encoded)
    if layout.format not in ("zarr2", "zarr3"):
        return lambda: decode(bytearray(encoded)), lambda: encode(chunk)

    def load() -> object:
        with path.open("rb", buffering=0) as file:
            return decode(file.read())

    def save() -> None:
        path.with_suffix(".new").write_bytes(encode(chunk))
        path.with_suffix(".new").replace(path)

    return load, save
