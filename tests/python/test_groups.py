"""Groups, attributes, appending and consolidation, as zarr-python and xarray see them."""

import json
import multiprocessing
import pickle

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import ixform
from chains import assert_same, counting

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata is currently not part"),
]
each_version = pytest.mark.parametrize("version", [2, 3])


@each_version
def test_every_change_reaches_consolidated_metadata_at_each_level(tmp_path, version):
    top = ixform.create_group(tmp_path, {"id": 1}, version, sync=False)
    top.create_array("a/b/x", (2, 3), "i4", labels="ty")
    top["a"].consolidate()
    top.consolidate()
    x = ixform.open(tmp_path / "a/b/x", "r+")
    x.append(np.ones((2, 2)), "y").update_attributes({"units": "K"})
    top.create_group("a/c", {"n": 2}).create_array("y", 4, "f4")
    ixform.copy(x[0], tmp_path / "a/c/y", zarr_format=version, overwrite=True)
    assert top.update_attributes({"more": [3]}).attributes == {"id": 1, "more": [3]}
    whole = zarr.open_consolidated(tmp_path)
    assert dict(whole.attrs) == top.attributes
    for group in whole["a"], zarr.open_consolidated(tmp_path / "a"):
        assert (group["b/x"].shape, group["b/x"].attrs["units"]) == ((2, 5), "K")
        assert (group["c"].attrs["n"], group["c/y"][...].tolist()) == (2, [0, 0, 0, 1, 1])


@each_version
def test_xarray_sees_an_append_to_its_own_dataset(tmp_path, version):
    xr.Dataset({"v": ("t", [1.0, 2.0])}).to_zarr(tmp_path, zarr_format=version, mode="w")
    ixform.open(tmp_path / "v", "r+").append([3])
    assert xr.open_zarr(tmp_path)["v"].values.tolist() == [1, 2, 3]


def test_zeros_in_a_new_v2_dataset_are_not_missing(tmp_path):
    group = ixform.create_group(tmp_path, zarr_format=2)
    group.create_array("n", 2, "i4", labels=["x"])[...] = [0, 1]
    group.create_array("masked", 2, "i4", fill_value=0, labels=["x"])[...] = [0, 1]
    group.create_array("scalar", (), "f4")[...] = 5
    group.consolidate()
    found = xr.open_zarr(tmp_path)
    assert (found["n"].values.tolist(), float(found["scalar"])) == ([0, 1], 5)
    assert found["masked"].isnull().values.tolist() == [True, False]


@each_version
def test_updating_attributes_keeps_the_others_to_the_digit(tmp_path, version):
    attributes = {"id": 2**100 + 1, 'a": {': "},", "nested": {"attributes": [1, {}]}}
    group = zarr.create_group(tmp_path, zarr_format=version)
    group.create_array("x", shape=1, dtype="i4", attributes=attributes)
    ixform.open(tmp_path, "r+").consolidate()["x"].update_attributes({"new": float("inf")})
    for found in zarr.open_array(tmp_path / "x"), zarr.open_consolidated(tmp_path)["x"]:
        assert dict(found.attrs) == {**attributes, "new": float("inf")}


@pytest.mark.parametrize("layout", [{"chunks": (5, 2)}, {"chunks": (2, 2), "shards": (8, 2)}])
def test_processes_that_append_at_once_lose_no_row(tmp_path, layout):
    group = ixform.create_group(tmp_path, sync=False).consolidate()
    view = group.create_array("rows", (0, 2), "i4", **layout)

    def append(who):
        for turn in range(15):
            view.append([[who, turn]] * 2)
            view.update_attributes({str(who): turn})

    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=append, args=[who]) for who in (1, 2, 3)]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        assert ixform.open(tmp_path / "rows")[:, 0].read().all()
    stored = zarr.open_consolidated(tmp_path)["rows"]
    assert_same(stored[::2], stored[1::2])
    assert sorted(stored[::2].tolist()) == [[who, turn] for who in (1, 2, 3) for turn in range(15)]
    assert dict(stored.attrs) == {"1": 14, "2": 14, "3": 14}


def test_appending_converts_values_and_checks_their_shape(tmp_path):
    names = ixform.create(tmp_path / "s", 1, str)
    assert names.append(["a", "bc"]).read().tolist() == ["", "a", "bc"]
    view = ixform.create(tmp_path / "a", (1, 2), "f4", chunks=([1], 2))
    assert view.append(ixform.from_array(counting((3, 2)))[::2]).shape == (3, 2)
    with pytest.raises(ValueError, match=r"shape \(2,\) cannot be appended"):
        view.append([1, 2])
    with pytest.raises(ValueError, match="whole array"):
        view[1:].append([[1, 2]])
    assert ixform.open(tmp_path / "a").read().tolist() == [[0, 0], [0, 1], [4, 5]]


def test_what_is_there_or_read_only_is_refused(tmp_path):
    group = ixform.create_group(tmp_path)
    group.create_array("a", 1, "i4")[...] = 7
    before = sorted(tmp_path.rglob("*"))
    for name in "a", "a/b":
        with pytest.raises(FileExistsError):
            group.create_group(name)
    for name in "", "..", "b/../c", "zarr.json":
        with pytest.raises(ValueError, match="name"):
            group.create_array(name, 1, "i4")
    with pytest.raises(FileExistsError):
        ixform.create_group(tmp_path, zarr_format=2)
    with pytest.raises(OSError, match="read-only"):
        ixform.open(tmp_path).update_attributes({"a": 1})
    assert sorted(tmp_path.rglob("*")) == before


def test_a_member_that_cannot_be_read_does_not_spoil_its_group(tmp_path):
    group = ixform.create_group(tmp_path)
    group.create_array("good", 1, "i4")
    group.create_array("bad", 1, "i4")
    (tmp_path / "bad/zarr.json").write_text("{")
    assert ("bad" in group, "absent" in group, list(group)) == (True, False, ["bad", "good"])
    with pytest.warns(UserWarning, match="skipping 'bad'"):
        assert [name for name, _ in group.items()] == ["good"]


def test_absent_chunks_can_be_errors_in_members_and_their_pickles(tmp_path):
    ixform.create_group(tmp_path).create_array("a", 4, "i4", 2)[:2] = 1
    group = pickle.loads(pickle.dumps(ixform.open(tmp_path, "r+", missing="raise")))
    view = pickle.loads(pickle.dumps(group["a"]))
    assert view[:2].read().tolist() == [1, 1]
    with pytest.raises(FileNotFoundError, match="c/1"):
        view.read()
    view[2:] = 0
    assert view.read().tolist() == [1, 1, 0, 0]


def test_a_v2_group_opens_where_absent_keys_are_forbidden(tmp_path, http):
    ixform.create_group(tmp_path / "g", {"a": 1}, 2).create_array("x", 1, "i4")[...] = 3
    (tmp_path / "g/x/.zattrs").unlink()

    def forbid(handler):
        if (tmp_path / handler.path.lstrip("/")).exists():
            return False
        handler.send_error(403)
        return True

    http.intercept = forbid
    group = ixform.open(f"{http.url}/g")
    assert (group.attributes, group["x"].read().tolist()) == ({"a": 1}, [3])
    with pytest.raises(PermissionError):
        group["absent"]


DATASET = xr.Dataset(
    {
        "packed": (("t", "x"), [[0, 1.5, np.nan]] * 4),
        "real": ("x", np.array([0, np.nan, 2], "f4")),
        "count": ("t", [0, 1, 2, 3]),
        "scalar": ((), 0),
    },
    coords={"x": [0, 10, 20]},
    attrs={"title": "test"},
)
ENCODING = {
    "packed": {"dtype": "i2", "_FillValue": -1, "scale_factor": 0.5},
    "real": {"_FillValue": -999.0},
}


@each_version
@pytest.mark.parametrize("source", [2, 3, "netcdf"])
def test_a_copy_of_a_dataset_means_the_same_to_xarray(tmp_path, source, version):
    if source == "netcdf":
        DATASET.to_netcdf(tmp_path / "in", encoding=ENCODING)
    else:
        DATASET.to_zarr(tmp_path / "in", zarr_format=source, encoding=ENCODING)
    calls = []
    copied = ixform.copy(
        ixform.open(tmp_path / "in"), tmp_path / "out", chunks={"t": 3, "x": -1},
        zarr_format=version, sync=False, progress=lambda *call: calls.append(call),
    )  # fmt: skip
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "out", consolidated=True), DATASET)
    assert (copied["packed"].chunks, copied["count"].chunks) == ((3, 3), (3,))
    assert calls == sorted(calls) and calls[-1][0] == calls[-1][1]


def test_an_interrupted_copy_of_a_group_does_not_open_and_can_be_repeated(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["a"], file["g/b"] = [1, 2], [3]
    source = ixform.open(tmp_path / "in.h5")
    with pytest.raises(ZeroDivisionError):
        ixform.copy(source, tmp_path / "out", progress=lambda done, total: 1 / (total - done))
    with pytest.raises(OSError, match="incomplete copy"):
        ixform.open(tmp_path / "out")
    assert ixform.copy(source, tmp_path / "out")["g/b"].read().tolist() == [3]
    with pytest.raises(FileExistsError):
        ixform.copy(source, tmp_path / "out")
    assert not list(tmp_path.rglob(".unfinished*"))


def test_a_group_is_rechunked_in_place_and_a_wrong_label_changes_nothing(tmp_path):
    DATASET.to_zarr(tmp_path, encoding=ENCODING, mode="w")
    with pytest.raises(ValueError, match=r'"time".*t, x'):
        ixform.copy(ixform.open(tmp_path), tmp_path, chunks={"time": 1}, overwrite=True)
    ixform.copy(ixform.open(tmp_path), tmp_path, chunks={"t": 1}, shards={"t": 2}, overwrite=True)
    xr.testing.assert_identical(xr.open_zarr(tmp_path), DATASET)
    assert zarr.open_consolidated(tmp_path)["packed"].shards == (2, 3)


def test_a_dataset_on_s3_is_appended_to_and_stays_consolidated(s3):
    group = ixform.create_group("s3://private/dataset.zarr").consolidate()
    group.create_array("t", 0, "i4", 2)
    ixform.open("s3://private/dataset.zarr/t", "r+").append([1, 2, 3])
    ixform.copy(group["t"][::-1], "s3://private/dataset.zarr/t", chunks=(1,), overwrite=True)
    found = ixform.open("s3://private/dataset.zarr", consolidated=True)["t"]
    assert (found.read().tolist(), found.chunks) == ([3, 2, 1], (1,))


def test_the_command_builds_and_converts_a_dataset(cli, tmp_path):
    np.save(tmp_path / "row.npy", [[1, 2]])
    cli("create-group", "g", "--attributes", '{"a": 1}')
    cli("create", "g/v", "--shape", "0,2", "--dtype", "float32", "--labels", "t,x")
    cli("create", "g/s", "--shape", "2", "--dtype", "S4", "--labels", "x", "--fill-value", "none")
    cli("consolidate", "g")
    cli("append", "g/v", "--from", "row.npy", "--axis", "t")
    cli("update-attributes", "g/v", '{"units": "K"}')
    cli("copy", "g", "h", "--chunks", "x=1")
    for name in "gh":
        found = zarr.open_consolidated(tmp_path / name)
        assert (found["v"][...].tolist(), found["v"].attrs["units"]) == ([[1, 2]], "K")
        assert (found["s"][0], dict(found.attrs)) == (b"none", {"a": 1})
    assert json.loads(cli("info", "h/s", "--json"))["chunks"] == [1]
    assert "every size a label" in cli("copy", "g", "i", "--chunks", "x=1,2", status=2)
