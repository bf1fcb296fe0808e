"""netCDF-3 files read as netCDF-C reads them."""

import pickle

import netCDF4
import numpy as np
import pytest
import scipy.io

import ixform
from chains import assert_same, counting

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
KEYS = [..., np.s_[::-2, 1], np.s_[[4, 0, 4], :, 2:], np.s_[3]]


def write(path, variables, file_format=FORMATS[0]):
    """Each variable is its dimensions and values. "t" is unlimited."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, (dimensions, values) in variables.items():
            for dimension, size in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, None if dimension == "t" else size)
            file.createVariable(name, values.dtype, tuple(dimensions))[...] = values
    return path


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_type_with_and_without_records(tmp_path, http, file_format):
    types = ["i1", "S1", "i2", "f8", "i4", "f4"]
    types += ["u1", "u2", "u4", "i8", "u8"] if file_format == FORMATS[2] else []
    variables = {
        f"{name}_{dimensions}": (dimensions, (counting((5, 3, 3)) + i).astype(name))
        for i, name in enumerate(types)
        for dimensions in ("tyx", "zyx")
    }
    write(tmp_path / "a.nc", variables, file_format)
    for place in (tmp_path, http.url):
        group = ixform.open(f"{place}/a.nc")
        assert list(group) == sorted(variables)
        for name, (dimensions, values) in variables.items():
            assert group[name].labels == tuple(dimensions)
            for key in KEYS:
                assert_same(group[name][key].read(), values[key])


@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_the_records_of_a_lone_variable_are_not_padded(tmp_path, dtype):
    values = counting((4, 3)).astype(dtype)
    assert_same(ixform.open(write(tmp_path / "a.nc", {"v": ("tx", values)}))["v"].read(), values)
    with scipy.io.netcdf_file(tmp_path / "b.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("x", 3)
        file.createVariable("v", dtype, ("t", "x"))[:] = values
    assert_same(ixform.open(tmp_path / "b.nc/v").read(), values)


def test_variables_of_several_slabs(tmp_path):
    values = counting((3, 1100, 1001)).astype("i4")
    path = write(tmp_path / "a.nc", {"t": ("t", np.arange(3.0)), "v": ("tyx", values)})
    view = pickle.loads(pickle.dumps(ixform.open(path / "v")))
    for key in (..., np.s_[:, 1040:1060, ::500]):
        assert_same(view[key].read(), values[key])


def test_scalars_empty_variables_and_repeated_dimensions(tmp_path):
    square = np.eye(2)
    variables = {"s": ("", np.array(2.5)), "e": ("tx", np.zeros((0, 2))), "q": ("xx", square)}
    group = ixform.open(write(tmp_path / "a.nc", variables))
    for name, (_, values) in variables.items():
        assert_same(group[name].read(), values)
    assert group["q"].labels == ("", "")


def test_attributes_and_the_fill_value(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=FORMATS[2]) as file:
        file.setncatts(
            {"title": "é", "empty": "", "long": "x" * 100_000, "big": np.uint64(2**64 - 1)}
        )
        file.createDimension("x", 2)
        variable = file.createVariable("v", "i2", ("x",), fill_value=-9)
        variable.setncatts({"range": np.array([-1, 7], "i1"), "scale": np.float32(0.1)})
    group = ixform.open(tmp_path / "a.nc")
    assert group.attributes == {"title": "é", "empty": "", "long": "x" * 100_000, "big": 2**64 - 1}
    assert group["v"].attributes == {
        "_FillValue": -9,
        "range": [-1, 7],
        "scale": float(np.float32(0.1)),
    }
    assert group["v"].read().tolist() == [-9, -9]


def test_a_view_follows_its_variable_when_a_longer_header_moves_it(tmp_path):
    values = counting((2, 3)).astype("f4")
    view = ixform.open(write(tmp_path / "a.nc", {"v": ("tx", values)}))["v"]
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file.history = "x" * 5000
        file.createVariable("w", "f8", ("t",))[:3] = 1
    assert_same(view.read(), values)


def test_what_cannot_be_done_is_named(tmp_path):
    path = write(tmp_path / "a.nc", {"v": ("x", np.arange(3.0))})
    with pytest.raises(FileNotFoundError, match='no variable "w"'):
        ixform.open(path / "w")
    with pytest.raises(ValueError, match="netCDF cannot be written"):
        ixform.open(path / "v", "r+")
