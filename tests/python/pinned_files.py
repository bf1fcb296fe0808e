"""The files that the pickles in old_pickles/ name."""

import numpy as np
import xarray
import zarr

VALUES = np.arange(24, dtype="i4").reshape(6, 4)
TEMPERATURES = {"one.nc": [1.5, np.nan], "two.nc": [2.25, 3.0]}
SPARSE = np.array([[0, 1.0, 0], [2.0, 0, 3.0]])


def write_files(folder):
    zarr.create_array(folder / "a.zarr", data=VALUES, chunks=(2, 2))
    for i, (name, values) in enumerate(TEMPERATURES.items()):
        packing = {"dtype": "i2", "scale_factor": 0.5 / (i + 1), "_FillValue": -1}
        dataset = xarray.Dataset(
            {"t": ("time", values, {"units": "K"})}, {"time": [2 * i, 2 * i + 1]}
        )
        dataset.to_netcdf(folder / name, engine="scipy", encoding={"t": packing})
    attributes = {"encoding-type": "csr_matrix", "shape": [2, 3]}
    matrix = zarr.create_group(folder / "x.zarr", attributes=attributes)
    matrix.create_array("indptr", data=np.array([0, 1, 3], "i4"))
    matrix.create_array("indices", data=np.array([1, 0, 2], "i4"))
    matrix.create_array("data", data=np.array([1.0, 2.0, 3.0]))
