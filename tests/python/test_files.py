"""Every file format follows its file by one rule, on a disk, on a server and inside a zip."""

import json
import os
import pickle
import stat
import struct
import time
import zipfile
import zlib

import h5py
import netCDF4
import numpy as np
import pytest

import ixform

ROWS = np.arange(24, dtype="i2").reshape(6, 4)
PACKING = {"scale_factor": 0.5, "units": "hours since 2000-01-01"}


def write_hdf5(path, values, attributes, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("t", data=values, **options).attrs.update(attributes)


def write_chunked(path, values, attributes):
    write_hdf5(path, values, attributes, chunks=(2, 4), compression="gzip", maxshape=(None, None))


def write_netcdf3(path, values, attributes):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        file.createDimension("x", values.shape[1])
        for name in "other", "t":
            file.createVariable(name, values.dtype, ("time", "x"))[:] = values
        file["t"].setncatts(attributes)


def write_npy(path, values, attributes):
    with open(path, "wb") as file:
        np.save(file, values)


def zarr_objects(values, attributes):
    array = {"zarr_format": 2, "shape": values.shape, "chunks": [1, values.shape[1]], "order": "C"}
    array |= {"dtype": values.dtype.str, "fill_value": None, "compressor": None, "filters": None}
    return {"t/.zarray": json.dumps(array), "t/.zattrs": json.dumps(attributes)}


def write_zip(path, values, attributes):
    rows = {f"t/{i}.0": row.tobytes() for i, row in enumerate(values)}
    with zipfile.ZipFile(path, "w") as file:
        for key, contents in (zarr_objects(values, attributes) | rows).items():
            file.writestr(key, contents)


def write_references(path, values, attributes):
    name = f"{zlib.crc32(values.tobytes())}.bin"
    (path.parent / name).write_bytes(values.tobytes())
    rows = {f"t/{i}.0": [name, i * row.nbytes, row.nbytes] for i, row in enumerate(values)}
    path.write_text(json.dumps({"version": 1, "refs": zarr_objects(values, attributes) | rows}))


def zipped(write, name, method):
    def write_inside(path, values, attributes):
        write(path.parent / name, values, attributes)
        with zipfile.ZipFile(path, "w", method) as file:
            file.write(path.parent / name, f"data/{name}")

    return write_inside


FORMATS = {
    "contiguous.h5/t": write_hdf5,
    "chunked.h5/t": write_chunked,
    "classic.nc/t": write_netcdf3,
    "plain.npy": write_npy,
    "zarr.zip/t": write_zip,
    "references.json/t": write_references,
    "hdf5.zip/data/a.h5/t": zipped(write_chunked, "a.h5", zipfile.ZIP_STORED),
    "netcdf.zip/data/a.nc/t": zipped(write_netcdf3, "a.nc", zipfile.ZIP_DEFLATED),
    "arrays.npz/data/a.npy": zipped(write_npy, "a.npy", zipfile.ZIP_DEFLATED),
}


class Followed:
    """A file with a view that has been read once, so that all that can be kept is."""

    def __init__(self, folder, root, name):
        self.name = name
        self.path = folder / name.split("/")[0]
        self.write(ROWS)
        time.sleep(0.03)  # Only then can its time stamp tell it from the next version.
        self.view = ixform.open(f"{root}/{name}")
        assert self.view.read().tolist() == ROWS.tolist()

    def write(self, values, in_place=True, **changes):
        draft = self.path.with_name("draft")
        FORMATS[self.name](draft, values, PACKING | changes)
        if in_place:
            self.path.write_bytes(draft.read_bytes())
        else:
            draft.replace(self.path)


@pytest.fixture(params=["disk", "server"])
def root(request, tmp_path):
    return request.getfixturevalue("http").url if request.param == "server" else tmp_path


@pytest.fixture(params=FORMATS)
def file(request, tmp_path, root):
    return Followed(tmp_path, root, request.param)


def test_a_view_goes_on_while_the_numbers_mean_the_same(file):
    for step, in_place in enumerate([True, False], 1):
        file.write(ROWS + step, in_place, history="a longer header " * 50 * step)
        assert file.view[::-2, 1:].read().tolist() == (ROWS + step)[::-2, 1:].tolist()
    if "contiguous" not in file.name:
        file.write(np.concatenate([-ROWS, ROWS]))
        assert file.view.read().tolist() == (-ROWS).tolist()


def test_a_view_fails_once_they_do_not(file):
    changes = [(ROWS.astype("f4"), {}), (ROWS.reshape(8, 3), {})]
    if not file.name.endswith(".npy"):
        changes += [(ROWS, {"scale_factor": 2.0}), (ROWS, {"missing_value": 3})]
        changes += [(ROWS, {"units": "days since 2000-01-01"})]
    for values, attributes in changes:
        file.write(values, **attributes)
        for _ in range(2):
            with pytest.raises(OSError, match="open it again"):
                file.view[0].read()
    file.path.unlink()
    with pytest.raises(OSError, match="gone"):
        file.view[0].read()


def test_a_pickle_and_a_copy_read_the_same_array(file, tmp_path):
    assert pickle.loads(pickle.dumps(file.view[1:])).read().tolist() == ROWS[1:].tolist()
    file.write(ROWS + 1)
    assert ixform.copy(file.view, tmp_path / "copy.zarr").read().tolist() == (ROWS + 1).tolist()


def test_a_location_leads_back_to_a_member_whatever_its_name(tmp_path, root):
    names = ["a%41", "aA", "a?b", "a#b", "a"]
    with h5py.File(tmp_path / "f.h5", "w") as file:
        for i, name in enumerate(names):
            file[f"{name}/{name}"] = i
    with netCDF4.Dataset(tmp_path / "f.nc", "w", format="NETCDF3_CLASSIC") as file:
        for i, name in enumerate(names):
            file.createVariable(name, "i4")[...] = i
    for i, name in enumerate(names):
        group = pickle.loads(pickle.dumps(ixform.open(f"{root}/f.h5")[name]))
        for view in group[name], ixform.open(f"{root}/f.nc")[name]:
            assert ixform.open(view.location).read() == i


@pytest.mark.parametrize("name", FORMATS)
def test_the_check_costs_one_request(tmp_path, http, name):
    view = Followed(tmp_path, http.url, name).view
    http.requests.clear()
    view[0].read()
    assert len([key for key in http.keys("") if not key.endswith(".bin")]) <= 2


def test_a_read_of_many_references_asks_once_for_their_version(tmp_path, http):
    view = Followed(tmp_path, http.url, "references.json/t").view
    http.requests.clear()
    view.read()
    assert (len(http.keys(".json")), len(http.keys(".bin"))) == (1, len(ROWS))


@pytest.mark.parametrize("name", FORMATS)
def test_no_secret_reaches_a_message(tmp_path, http, name):
    path = tmp_path / name.split("/")[0]
    FORMATS[name](path, ROWS, PACKING)
    url = f"{http.url}/{name}?token=hush".replace("//", "//user:hush@")
    view = ixform.open(url)
    texts = [repr(view), view.location, str(view.attributes)]
    for damage in lambda: path.write_bytes(path.read_bytes()[:20]), path.unlink:
        damage()
        for action in view.read, lambda: ixform.open(url).read():
            with pytest.raises((OSError, ValueError)) as error:
                action()
            texts.append(str(error.value))
    assert not [text for text in texts if "hush" in text]


@pytest.mark.parametrize("name", ["contiguous.h5/t", "chunked.h5/t", "classic.nc/t", "plain.npy"])
def test_advice_is_given_for_every_layout(tmp_path, root, name):
    view = Followed(tmp_path, root, name).view
    assert len(ixform.advise([view[0], view[3]])[0]["chunks"]) == 2


def test_chunks_of_hdf5_are_carried_only_under_the_codecs_that_made_them(tmp_path):
    values = np.arange(4096, dtype="i4").reshape(64, 64)
    options = {"chunks": (16, 64), "compression": "gzip", "compression_opts": 1}
    write_hdf5(tmp_path / "f.h5", values, {}, **options)
    view = ixform.open(tmp_path / "f.h5/t")
    same = {"chunks": (16, 64), "zarr_format": 2, "codecs": [{"id": "zlib", "level": 1}]}
    with ixform.ReadStats() as stats:
        copied = ixform.copy(view, tmp_path / "a.zarr", **same)
    assert stats.chunks_decoded == 0
    np.testing.assert_array_equal(copied.read(), values)
    write_hdf5(tmp_path / "f.h5", values // 9, {}, chunks=(16, 64), compression="lzf")
    np.testing.assert_array_equal(ixform.copy(view, tmp_path / "b.zarr", **same), values // 9)


def test_scattered_rows_share_system_calls_and_a_short_file_is_an_error(tmp_path):
    values = np.arange(40_000 * 128, dtype=">f4").reshape(40_000, 128)
    np.save(tmp_path / "a.npy", values)
    time.sleep(0.03)
    view = ixform.open(tmp_path / "a.npy")
    rows = np.random.default_rng(0).integers(0, 40_000, 9000)
    for _ in range(3):
        with ixform.ReadStats() as stats:
            np.testing.assert_array_equal(view[rows].read(), values[rows])
    assert stats.requests < 50
    os.truncate(tmp_path / "a.npy", 4096)
    with pytest.raises(ValueError, match="bytes of data"):
        view[rows].read()


def test_short_records_share_system_calls(tmp_path):
    values = np.arange(20_000, dtype="f4").reshape(5000, 4)
    write_netcdf3(tmp_path / "f.nc", values, {})
    view = ixform.open(tmp_path / "f.nc/t")
    with ixform.ReadStats() as stats:
        np.testing.assert_array_equal(view.read(), values)
    assert stats.requests < 10


def test_an_output_keeps_the_permissions_of_the_file_that_it_replaces(tmp_path, cli):
    np.save(tmp_path / "a.npy", ROWS)
    (tmp_path / "b.npy").touch(0o600)
    cli("read", "a.npy", "-o", "b.npy")
    assert stat.S_IMODE((tmp_path / "b.npy").stat().st_mode) == 0o600
    assert np.load(tmp_path / "b.npy").tolist() == ROWS.tolist()


@pytest.mark.parametrize("is_fresh", [True, False])
def test_the_unicode_name_of_a_zip_entry_counts_only_for_the_name_that_it_was_made_from(
    tmp_path, is_fresh
):
    write_npy(tmp_path / "a.npy", ROWS, {})
    entry = zipfile.ZipInfo("plain.npy")
    field = struct.pack("<BI", 1, zlib.crc32(b"plain.npy" if is_fresh else b"old.npy"))
    field += "é.npy".encode()
    entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(tmp_path / "f.zip", "w") as file:
        file.writestr(entry, (tmp_path / "a.npy").read_bytes())
    name = "é.npy" if is_fresh else "plain.npy"
    assert ixform.open(tmp_path / "f.zip" / name).read().tolist() == ROWS.tolist()


def test_an_archive_that_is_no_zarr_names_an_entry(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1], y=[2])
    with pytest.raises(FileNotFoundError, match=r"a\.npz/x\.npy"):
        ixform.open(tmp_path / "a.npz")


def test_the_chunk_of_a_scalar_may_have_an_empty_key(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\x07")
    array = {"zarr_format": 2, "shape": [], "chunks": [], "dtype": "|u1", "order": "C"}
    array |= {"fill_value": 0, "compressor": None, "filters": None}
    (tmp_path / "f.json").write_text(json.dumps({"s/.zarray": array, "s/": ["a.bin", 0, 1]}))
    view = ixform.open(tmp_path / "f.json/s")
    assert view.read() == ixform.copy(view, tmp_path / "s.zarr").read() == 7
