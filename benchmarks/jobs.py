"""Times whole jobs with ixform and its peers, and prints the fastest: jobs.py [NAME...]

Each job checks that all give the same values. Local files are in the page cache.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import annbatch
import anndata
import fsspec
import h5py
import numpy as np
import obstore
import remfile
import scipy.sparse
import tensorstore
import xarray
import zarr
from compare import RANDOM, measurements
from distant_server import serving

import ixform

# ixform's way, and each peer's by its name.
Job = tuple[Callable[[], Any], dict[str, Callable[[], Any]]]

ZARRS = {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}


def in_tensorstore(url: str, driver: str = "zarr3") -> Any:
    context = tensorstore.Context({"file_io_sync": False})
    return tensorstore.open({"driver": driver, "kvstore": f"{url}/"}, context=context).result()


def remote_level(folder: Path, url: str) -> Job:
    values = measurements((4, 100, 40_000), "f4")
    ixform.create(folder / "a", values.shape, "f4", (1, 100, 40_000), codecs=["blosc"])[:] = values
    ours, theirs = ixform.open(f"{url}/a"), in_tensorstore(f"{url}/a")
    client = obstore.store.HTTPStore.from_url(f"{url}/a", client_options={"allow_http": True})
    array = zarr.open_array(zarr.storage.ObjectStore(client, read_only=True), mode="r")
    return ours[:, 50].read, {
        "TensorStore": lambda: theirs[:, 50].read().result(),
        "zarr-python with obstore": lambda: array[:, 50],
    }


def remote_hdf5(folder: Path, url: str) -> Job:
    with h5py.File(folder / "a.h5", "w") as file:
        values = measurements((64, 256, 512), "f4")
        file.create_dataset("t", data=values, chunks=(1, 128, 128), compression=1, shuffle=True)

    def with_h5py(remote: Any) -> Any:
        with h5py.File(remote) as file:
            return file["t"][:, 100, 100]

    web, location = fsspec.filesystem("http"), f"{url}/a.h5"
    return lambda: ixform.open(f"{location}/t")[:, 100, 100].read(), {
        "h5py with fsspec": lambda: with_h5py(web.open(location)),
        "h5py with fsspec's blocks": lambda: with_h5py(web.open(location, cache_type="blockcache")),
        "h5py with remfile": lambda: with_h5py(remfile.File(location)),
    }


class GivenRows(annbatch.abc.Sampler):  # type: ignore[misc]
    """Has annbatch load the batches that the others do."""

    batch_size, shuffle = 256, False

    def __init__(self, batches: list[Any]) -> None:
        self.batches = batches

    def n_batches(self, n_obs: int) -> int:
        return len(self.batches)

    def validate(self, n_obs: int) -> None:
        assert all(batch.max() < n_obs for batch in self.batches)

    def _sample(self, n_obs: int) -> Iterator[Any]:
        for batch in self.batches:
            rows = [slice(row, row + 1) for row in batch.tolist()]
            yield {"requests": rows, "splits": [np.arange(len(rows))]}


def sparse_batches(folder: Path, url: str) -> Job:
    matrix = scipy.sparse.random_array((20_000, 5000), density=0.05, dtype="f4", rng=RANDOM).tocsr()
    anndata.io.write_elem(zarr.open_group(folder / "a", mode="w"), "X", matrix)
    batches = [np.sort(RANDOM.choice(20_000, 256, replace=False)) for _ in range(8)]
    ours = ixform.open_csr(folder / "a/X")
    with zarr.config.set(ZARRS):
        theirs: Any = anndata.io.sparse_dataset(zarr.open_group(folder / "a/X", mode="r"))
        loader = annbatch.Loader(batch_sampler=GivenRows(batches), to=None).add_dataset(theirs)
        # The arrays take their pipeline when they are first read.
        next(iter(loader))

    def values_of(matrices: Iterator[Any]) -> Any:
        return np.concatenate([each.data for each in matrices])

    return lambda: values_of(ixform.prefetch(ours[batch] for batch in batches)), {
        "AnnData with zarrs": lambda: values_of(theirs[batch] for batch in batches),
        "annbatch with zarrs": lambda: values_of(batch["X"] for batch in loader),
    }


def hdf5_rows(folder: Path, url: str) -> Job:
    with h5py.File(folder / "a.h5", "w") as file:
        file["rows"] = measurements((20_000, 256), "f4")
    rows = RANDOM.integers(20_000, size=5000).tolist()
    ours, theirs = ixform.open(folder / "a.h5/rows"), h5py.File(folder / "a.h5")["rows"]
    return lambda: [ours[i].read() for i in rows], {"h5py": lambda: [theirs[i] for i in rows]}


def many_files(folder: Path, url: str) -> Job:
    paths = [folder / f"{day}.nc" for day in range(100)]
    for day, path in enumerate(paths):
        fields = {"t": (("time", "y", "x"), measurements((4, 60, 120), "f4"))}
        xarray.Dataset(fields, {"time": np.arange(4) + 4 * day}).to_netcdf(path)

    def with_xarray(engine: str) -> Any:
        # These spare it the comparisons between the files, which ixform makes.
        trusting: dict[str, Any] = {
            "data_vars": "minimal",
            "coords": "minimal",
            "compat": "override",
        }
        with xarray.open_mfdataset(
            paths, engine=engine, concat_dim="time", combine="nested", **trusting
        ) as joined:
            return joined["t"][:, 5, 5].values

    return lambda: ixform.open_mfdataset(paths, "time")["t"][:, 5, 5].values, {
        "xarray with netCDF4": lambda: with_xarray("netcdf4"),
        "xarray with h5netcdf": lambda: with_xarray("h5netcdf"),
    }


def unpack(folder: Path, url: str) -> Job:
    packing = {"scale_factor": 0.01, "add_offset": 250.0, "_FillValue": 7}
    values = measurements((32, 512, 1024), "i2")
    options: dict[str, Any] = {"labels": ["time", "y", "x"], "attributes": packing}
    ixform.create_group(folder / "a").create_array(
        "t", values.shape, "i2", (1, 512, 1024), **options
    )[:] = values
    with zarr.config.set(ZARRS):
        labelled = xarray.open_zarr(folder / "a", chunks=None, consolidated=False)["t"]
    stored = in_tensorstore((folder / "a/t").as_uri())

    def by_hand() -> Any:
        numbers = stored.read().result()
        decoded = numbers * 0.01
        decoded += 250
        decoded[numbers == 7] = np.nan
        return decoded

    return ixform.open(folder / "a/t").decode_cf().read, {
        "xarray with zarrs": lambda: labelled[:].values,
        "TensorStore and NumPy": by_hand,
    }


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

    return ours, {"TensorStore": theirs}


JOBS = [remote_level, remote_hdf5, sparse_batches, hdf5_rows, many_files, unpack, write_planes]


def seconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def main(names: list[str]) -> None:
    by_name = {job.__name__.replace("_", "-"): job for job in JOBS}
    print("| Job | ixform, ms | Fastest peer | Its time, ms | Ratio |")
    print("| --- | ---: | --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as url:
        for name in names or by_name:
            Path(scratch, name).mkdir()
            ours, peers = by_name[name](Path(scratch, name), f"{url}/{name}")
            for peer, theirs in peers.items():
                np.testing.assert_array_equal(ours(), theirs(), err_msg=f"{name} by {peer}")
            laps = [[seconds(call) for call in (ours, *peers.values())] for _ in range(5)]
            a, *others = (1e3 * median(times) for times in zip(*laps, strict=True))
            b, peer = min(zip(others, peers, strict=True))
            print(f"| {name} | {a:.0f} | {peer} | {b:.0f} | {b / a:.3g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
