"""Times whole jobs with ixform and with the tool that is used for each today: jobs.py [NAME...]

Each job checks that both give the same values. Local files are in the page cache.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import anndata
import fsspec
import h5py
import numpy as np
import scipy.sparse
import tensorstore
import xarray
import zarr
from compare import RANDOM, measurements
from distant_server import serving

import ixform

# ixform's way, the peer's name, and the peer's way.
Job = tuple[Callable[[], Any], str, Callable[[], Any]]


def in_tensorstore(url: str, driver: str = "zarr3") -> Any:
    context = tensorstore.Context({"file_io_sync": False})
    return tensorstore.open({"driver": driver, "kvstore": f"{url}/"}, context=context).result()


def remote_level(folder: Path, url: str) -> Job:
    values = measurements((4, 100, 40_000), "f4")
    ixform.create(folder / "a", values.shape, "f4", (1, 100, 40_000), codecs=["blosc"])[:] = values
    ours, theirs = ixform.open(f"{url}/a"), in_tensorstore(f"{url}/a")
    return ours[:, 50].read, "TensorStore", lambda: theirs[:, 50].read().result()


def remote_hdf5(folder: Path, url: str) -> Job:
    with h5py.File(folder / "a.h5", "w") as file:
        values = measurements((64, 256, 512), "f4")
        file.create_dataset("t", data=values, chunks=(1, 128, 128), compression=1, shuffle=True)

    def theirs() -> Any:
        with fsspec.open(f"{url}/a.h5") as remote, h5py.File(remote) as file:
            return file["t"][:, 100, 100]

    return lambda: ixform.open(f"{url}/a.h5/t")[:, 100, 100].read(), "h5py with fsspec", theirs


def sparse_batches(folder: Path, url: str) -> Job:
    matrix = scipy.sparse.random_array((20_000, 5000), density=0.05, dtype="f4", rng=RANDOM).tocsr()
    anndata.io.write_elem(zarr.open_group(folder / "a", mode="w"), "X", matrix)
    batches = [np.sort(RANDOM.choice(20_000, 256, replace=False)) for _ in range(8)]
    ours = ixform.open_csr(folder / "a/X")
    theirs: Any = anndata.io.sparse_dataset(zarr.open_group(folder / "a/X", mode="r"))
    return (
        lambda: np.concatenate([each.data for each in ixform.prefetch(ours[b] for b in batches)]),
        "AnnData",
        lambda: np.concatenate([theirs[batch].data for batch in batches]),
    )


def hdf5_rows(folder: Path, url: str) -> Job:
    with h5py.File(folder / "a.h5", "w") as file:
        file["rows"] = measurements((20_000, 256), "f4")
    rows = RANDOM.integers(20_000, size=5000).tolist()
    ours, theirs = ixform.open(folder / "a.h5/rows"), h5py.File(folder / "a.h5")["rows"]
    return lambda: [ours[i].read() for i in rows], "h5py", lambda: [theirs[i] for i in rows]


def many_files(folder: Path, url: str) -> Job:
    paths = [folder / f"{day}.nc" for day in range(100)]
    for day, path in enumerate(paths):
        fields = {"t": (("time", "y", "x"), measurements((4, 60, 120), "f4"))}
        xarray.Dataset(fields, {"time": np.arange(4) + 4 * day}).to_netcdf(path)

    def theirs() -> Any:
        with xarray.open_mfdataset(paths, concat_dim="time", combine="nested") as joined:
            return joined["t"][:, 5, 5].values

    return lambda: ixform.open_mfdataset(paths, "time")["t"][:, 5, 5].values, "xarray", theirs


def unpack(folder: Path, url: str) -> Job:
    packing = {"scale_factor": 0.01, "add_offset": 250.0, "_FillValue": 7}
    values = measurements((32, 512, 1024), "i2")
    options: dict[str, Any] = {"labels": ["time", "y", "x"], "attributes": packing}
    ixform.create_group(folder / "a").create_array(
        "t", values.shape, "i2", (1, 512, 1024), **options
    )[:] = values
    theirs = xarray.open_zarr(folder / "a", chunks=None, consolidated=False)["t"]
    return ixform.open(folder / "a/t").decode_cf().read, "xarray", lambda: theirs[:].values


def write_planes(folder: Path, url: str) -> Job:
    values = measurements((64, 512, 512), "u2")
    view, _ = (
        ixform.create(folder / name, values.shape, "u2", (32,) * 3, (64, 256, 256), sync=False)
        for name in "ab"
    )
    array = in_tensorstore((folder / "b").as_uri())

    def ours() -> Any:
        with view.writer() as writer:
            for z, plane in enumerate(values):
                writer[z] = plane
        return view[:, 9, 9].read()

    def theirs() -> Any:
        with tensorstore.Transaction() as transaction:
            for z, plane in enumerate(values):
                array.with_transaction(transaction)[z] = plane
        return array[:, 9, 9].read().result()

    return ours, "TensorStore", theirs


JOBS = [remote_level, remote_hdf5, sparse_batches, hdf5_rows, many_files, unpack, write_planes]


def seconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def main(names: list[str]) -> None:
    by_name = {job.__name__.replace("_", "-"): job for job in JOBS}
    print("| Job | ixform, ms | Peer | Its time, ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as url:
        for name in names or by_name:
            Path(scratch, name).mkdir()
            ours, peer, theirs = by_name[name](Path(scratch, name), f"{url}/{name}")
            np.testing.assert_array_equal(ours(), theirs(), err_msg=name)
            laps = [(seconds(ours), seconds(theirs)) for _ in range(5)]
            a, b = (1e3 * median(times) for times in zip(*laps, strict=True))
            print(f"| {name} | {a:.0f} | {peer} | {b:.0f} | {b / a:.3g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
