"""One small array in every format and store, as other programs write it."""

import json
import os
import shutil
import zipfile
from dataclasses import dataclass, field

import h5py
import netCDF4
import numpy as np
import tifffile
import zarr

import ixform

SHAPE, CHUNKS, LABELS = (6, 8), (2, 4), ("y", "x")


@dataclass
class Data:
    stored: np.ndarray
    encoding: dict = field(default_factory=dict)

    @property
    def attributes(self):
        return {"units": "K", **self.encoding}

    @property
    def meaning(self):
        return decode(self.stored, self.encoding)


def decode(stored, attributes):
    """What stored numbers stand for, worked out without ixform."""
    values = np.array(stored, "f8")
    for name in "_FillValue", "missing_value":
        if attributes.get(name) is not None:
            values[np.isin(stored, attributes[name])] = np.nan
    return values * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0)


def make_data(dtype, **encoding):
    stored = np.arange(1, 49).astype(dtype).reshape(SHAPE)
    if encoding:
        stored[1, 2] = stored[4, 7] = encoding["_FillValue"]
    return Data(stored, encoding)


DATA = {
    "plain": make_data("f4"),
    "masked": make_data("i4", _FillValue=-999),
    "packed": make_data("i2", _FillValue=-999, scale_factor=0.25, add_offset=270.0),
}
REPACKED = make_data("i2", _FillValue=-999, scale_factor=0.5, add_offset=100.0)
REPACKED.stored = REPACKED.stored[::-1].copy()


def write_zarr(store, data, version=3, **options):
    attributes = data.attributes
    if version == 2:
        attributes["_ARRAY_DIMENSIONS"] = LABELS
        fill = attributes.pop("_FillValue", None)
    else:
        options["dimension_names"] = LABELS
        fill = attributes.get("_FillValue", 0)
    zarr.create_array(
        store,
        data=data.stored,
        chunks=CHUNKS,
        fill_value=fill,
        attributes=attributes,
        zarr_format=version,
        overwrite=True,
        **options,
    )
    return store


def write_hdf5(path, data, **options):
    with h5py.File(path, "w") as file:
        array = file.create_dataset("t", data=data.stored, **options)
        array.attrs.update(data.attributes)
        if data.encoding:
            array.attrs["_FillValue"] = data.stored.dtype.type(data.encoding["_FillValue"])
        for dimension, label in zip(array.dims, LABELS, strict=True):
            dimension.label = label


def write_netcdf(path, data, format, unlimited=False, rows=None, **options):
    """With `rows`, it is one part of a dataset, and has coordinates."""
    attributes = data.attributes
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("y", None if unlimited else SHAPE[0])
        file.createDimension("x", SHAPE[1])
        fill = attributes.pop("_FillValue", None)
        array = file.createVariable("t", data.stored.dtype, LABELS, fill_value=fill, **options)
        array.set_auto_maskandscale(False)
        array.setncatts(attributes)
        array[:] = data.stored if rows is None else data.stored[rows, ::-1]
        if rows is not None:
            file.createVariable("y", "f8", "y")[:] = rows
            file.createVariable("x", "f8", "x")[:] = np.arange(SHAPE[1])[::-1]


def write_tiff(path, data):
    roles = {"scale_factor": "scale", "add_offset": "offset", "units": "unittype"}
    items = "".join(
        f'<Item name="{role.upper()}" sample="0" role="{role}">{data.attributes[name]}</Item>'
        for name, role in roles.items()
        if name in data.attributes
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    if data.encoding:
        tags.append((42113, "s", 0, str(data.encoding["_FillValue"])))
    tifffile.imwrite(
        path, data.stored, rowsperstrip=2, compression="zlib", metadata=None, extratags=tags
    )


def write_references(path, data):
    raw = path.with_name(f"{data.stored[0, 0]}.bin")
    data.stored.tofile(raw)
    attributes = data.attributes | {"_ARRAY_DIMENSIONS": LABELS}
    array = {"zarr_format": 2, "shape": SHAPE, "chunks": (3, 8), "dtype": data.stored.dtype.str}
    array |= {"compressor": None, "filters": None, "order": "C"}
    array["fill_value"] = attributes.pop("_FillValue", None)
    half = data.stored.nbytes // 2
    references = {f"t/{i}.0": [raw.name, i * half, half] for i in range(2)}
    references |= {".zgroup": {"zarr_format": 2}, "t/.zarray": array, "t/.zattrs": attributes}
    path.write_text(json.dumps({"version": 1, "refs": references}))


def write_npy(path, data):
    with open(path, "wb") as file:
        np.save(file, data.stored)


def write_zipped_zarr(path, data):
    with zarr.storage.ZipStore(path, mode="w") as store:
        write_zarr(store, data, name="t")


def write_zipped_netcdf(path, data):
    write_netcdf(path.with_name("inner"), data, "NETCDF3_CLASSIC")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(path.with_name("inner"), "a.nc")


class Site:
    """A folder, which a server also shows. Each method stores the data, and says where."""

    def __init__(self, request):
        self.fixture = request.getfixturevalue
        self.folder = self.fixture("tmp_path") / "site"
        self.folder.mkdir()
        self.kept = {}

    def file(self, name, write, data, **options):
        write(self.folder / "new", data, **options)
        os.replace(self.folder / "new", self.folder / name)
        return f"{self.folder}/{name}"

    def served(self, location):
        return location.replace(str(self.folder.parent), self.fixture("http").url)

    def zarr(self, data, **options):
        return write_zarr(f"{self.folder}/a.zarr", data, **options)

    def netcdf4(self, data):
        options = {"format": "NETCDF4", "chunksizes": CHUNKS, "zlib": True}
        return self.file("a.nc", write_netcdf, data, **options) + "/t"

    def dataset(self, data):
        parts = [
            self.file(f"{i}.nc", write_netcdf, data, format="NETCDF4", unlimited=True, rows=rows)
            for i, rows in enumerate([[0, 1], [2, 3, 4, 5]])
        ]
        joined = ixform.open_dataset(parts, "y", decode=False)
        return joined.sel(x=list(range(SHAPE[1])))["t"]

    def saved_dataset(self, data):
        self.dataset(data).save(self.folder / "a.ixform.json")
        return self.folder / "a.ixform.json"

    def in_bucket(self, data):
        bucket, prefix = self.fixture("s3"), self.folder.parent.name
        bucket.upload(self.folder / self.zarr(data), f"private/{prefix}")
        return f"s3://private/{prefix}"

    def in_memory_store(self, data):
        store = self.kept.setdefault("store", ixform.MemoryStore())
        ixform.copy(ixform.open(self.zarr(data)), store, overwrite=True)
        shutil.rmtree(self.folder / "a.zarr")
        return store

    def in_zarr_store(self, data):
        return write_zarr(self.kept.setdefault("store", zarr.storage.MemoryStore()), data)


PLACES = {
    "zarr3": Site.zarr,
    "zarr3 in shards": lambda site, data: site.zarr(data, shards=(4, 8)),
    "zarr2": lambda site, data: site.zarr(data, version=2),
    "zarr over http": lambda site, data: site.served(site.zarr(data, shards=(6, 8))),
    "zarr in s3": Site.in_bucket,
    "zarr in memory": Site.in_memory_store,
    "zarr in a store of zarr-python": Site.in_zarr_store,
    "zarr in a zip": lambda site, data: site.file("a.zip", write_zipped_zarr, data) + "/t",
    "references": lambda site, data: site.file("a.json", write_references, data) + "/t",
    "hdf5": lambda site, data: site.file("a.h5", write_hdf5, data, chunks=CHUNKS) + "/t",
    "hdf5 in one piece": lambda site, data: site.file("a.h5", write_hdf5, data) + "/t",
    "netcdf4": Site.netcdf4,
    "netcdf4 over http": lambda site, data: site.served(site.netcdf4(data)),
    "netcdf3 records": lambda site, data: (
        site.file("a.nc", write_netcdf, data, format="NETCDF3_CLASSIC", unlimited=True) + "/t"
    ),
    "netcdf3 in a zip": lambda site, data: (
        site.file("a.zip", write_zipped_netcdf, data) + "/a.nc/t"
    ),
    "dataset": Site.dataset,
    "saved dataset": Site.saved_dataset,
    "npy": lambda site, data: site.file("a.npy", write_npy, data),
    "tiff": lambda site, data: site.file("a.tif", write_tiff, data),
}
WRITABLE = [name for name in PLACES if name.startswith("zarr") and name[-3:] not in ("ttp", "zip")]
WITHOUT_LOCATION = {"zarr in memory", "zarr in a store of zarr-python"}
WITHOUT_METADATA = {"npy"}
