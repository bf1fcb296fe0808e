"""The ixform command."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray
import zarr

import ixform
from chains import assert_same, counting

VALUES = counting((6, 8, 5))


@pytest.fixture(autouse=True)
def array(tmp_path):
    options = {"chunks": (2, 2, 5), "shards": (4, 4, 5), "dimension_names": ["<t>&", "y", "x"]}
    return zarr.create_array(tmp_path / "a", data=VALUES, **options)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("[2:8, ..., None][::-1]", VALUES[2:8, ..., None][::-1]),
        (".oindex[[3,1], :].vindex[[0,1],[1,1]]", VALUES[[3, 1], [1, 1]]),
        ("[@rows.npy, 0]", VALUES[[5, 0], 0]),
        ("[@mask.npy]", VALUES[VALUES[..., 0] > 200]),
        ("[ranges([0,4],[1,6]), -1]", VALUES[[0, 4, 5], -1]),
        ("[0, 1, 2]", np.array(7, "i4")),
        (".transpose('x', 0, 1)[[]]", VALUES.transpose(2, 0, 1)[[]]),
        ('{"kind": "points", "coords": [[0, 0, 1], [5, 7, 4]]}', VALUES.flat[[1, 239]]),
    ],
)
def test_read_saves_a_selection(cli, tmp_path, selection, expected):
    np.save(tmp_path / "rows.npy", np.array([5, 0], ">u2"))
    np.save(tmp_path / "mask.npy", np.asfortranarray(VALUES[..., 0] > 200))
    cli("read", "a", selection, "-o", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), expected)


@pytest.mark.parametrize(
    "values",
    [VALUES - 7, counting((40, 50)), counting(30) / 8, np.array([1e-9, np.nan, 3], "f4"),
     np.array([True, False]), np.array([1 + 2j, -0.5j]), np.array(["a", "bc"]),
     np.array(["2020-01-01", "NaT"], "M8[D]"), np.array(2.0)],
    ids=lambda values: f"{values.dtype}{values.shape}",
)  # fmt: skip
def test_read_prints_as_numpy_does(cli, tmp_path, values):
    zarr.create_array(tmp_path / "b", data=values, zarr_format=2)
    assert cli("read", "b") == f"{values}\n"


def test_strings_are_saved_at_the_width_of_the_longest(cli, tmp_path):
    zarr.create_array(tmp_path / "b", data=np.array(["é", "abc"], "T"))
    cli("read", "b", "-o", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), np.array(["é", "abc"]))


def test_info_describes_arrays_and_groups(cli, tmp_path):
    info = json.loads(cli("info", "a", "--json"))
    assert (info["shape"], info["dtype"], info["shards"]) == ([6, 8, 5], "int32", [4, 4, 5])
    zarr.create_group(tmp_path)
    assert json.loads(cli("info", ".", "--json"))["members"] == ["a"]
    assert "one of: a" in cli("read", ".", "-o", "a.npy", status=1)


def test_info_says_what_was_forgiven(cli, tmp_path):
    (tmp_path / ".zarray").write_text(
        '{"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "<u1"}'
    )
    assert '"<u1" is taken as "|u1"' in cli("info", ".")


def test_explain_reads_no_chunk_and_prices_other_grids(cli, tmp_path):
    for chunk in (tmp_path / "a/c").glob("*/*/*"):
        chunk.write_bytes(b"damaged")
    keys = "shape", "chunks_touched", "shards_touched", "bytes_selected", "bytes_decoded"
    report = json.loads(cli("explain", "a", "[::4, :3]", "--json"))
    assert [report[key] for key in keys] == [[2, 3, 5], 4, 2, 120, 320]
    report = json.loads(cli("explain", "a", "[::4, :3]", "--chunks", "1,8,5", "--json"))
    assert [report[key] for key in keys] == [[2, 3, 5], 2, 0, 120, 320]


def test_explain_draws_the_touched_chunks(cli, tmp_path):
    assert "██▒▒· · \n▒▒░░· · \n· · · · \n" in cli("explain", "a", "[:3, :3]", "--draw", "0,y")
    cli("explain", "a", "[:3, :3]", "--svg", "out.svg")
    texts = [text.strip() for text in ElementTree.parse(tmp_path / "out.svg").getroot().itertext()]
    assert {"100%", "50%", "25%", 'dimension 0 ("<t>&"), size 6'} <= set(texts)


def test_create_write_resize_and_copy(cli, tmp_path):
    np.save(tmp_path / "row.npy", np.array([1, 2, 3]))
    cli(
        "create",
        "b",
        "--shape",
        "2,3",
        "--dtype",
        "float32",
        "--chunks",
        "1,2",
        "--fill-value",
        "NaN",
    )
    cli("write", "b", "--from", "row.npy")
    cli("resize", "b", "--shape", "3,3")
    cli("copy", "b", "c", "[::-1, 1:]", "--chunks", "1,1", "--shards", "2,2", "--memory", "1M")
    expected = np.array([[np.nan, np.nan], [2, 3], [2, 3]], "f4")
    assert_same(zarr.open_array(tmp_path / "c")[...], expected)
    assert "already holds" in cli("copy", "b", "c", status=1)


def test_write_refuses_values_that_would_be_lost(cli, tmp_path, array):
    np.save(tmp_path / "in.npy", np.array([1, 2, 2.5, 4, 5]))
    assert "(2,) is not a value of int32" in cli("write", "a", "[0]", "--from", "in.npy", status=1)
    assert_same(array[...], VALUES)


def test_advise_takes_bracketed_selections_and_weights(cli):
    words = "[0, 1]", "[:, [1, 2], 3]", "--weights", "3,1", "--chunks", "1,1,5", "--chunks", "6,8,5"
    ranking = json.loads(cli("advise", "a", *words, "--json"))["ranking"]
    assert sorted(entry["chunks"] for entry in ranking) == [[1, 1, 5], [6, 8, 5]]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ([], 2, "subcommand"),
        (["read"], 2, "SOURCE"),
        (["explain", "a", "--chunks", "0,1,1"], 2, "--chunks"),
        (["advise", "a"], 2, "SELECTION"),
        (["read", "missing"], 1, "missing"),
        (["read", "a", "[0, 8]"], 1, 'index 8 is outside dimension 1 ("y"), which has size 8'),
        (["read", "a", "[::0]"], 1, "zero"),
        (["read", "a", "[1,,]"], 1, "character 4"),
        (["read", "a", "[@missing.npy]"], 1, "missing.npy"),
        (["read", "a", "-o", "missing/out.npy"], 1, "missing/out.npy"),
        (["read", "a", "-o", "out.txt"], 1, "promises .txt"),
        (["copy", "a", "out.grib2"], 1, "promises .grib2"),
    ],
)
def test_failures_have_a_status_and_a_cause(cli, words, status, cause):
    assert cause in cli(*words, status=status)


def write_months(folder):
    """Three packed files, each with its own scale and epoch. Returns what they mean together."""
    parts = []
    for month in 1, 2, 3:
        time = np.array([f"2021-{month:02}-01", f"2021-{month:02}-15"], "M8[ns]")
        values = 270.0 + month + np.arange(6).reshape(2, 3)
        part = xarray.Dataset({"t": (("time", "lat"), values)}, {"time": time, "lat": [60, 50, 40]})
        packing = {"dtype": "i2", "scale_factor": 0.5**month, "_FillValue": -999}
        part.to_netcdf(folder / f"m{month}.nc", encoding={"t": packing})
        parts.append(part)
    return xarray.concat(parts, "time")


def test_a_pattern_is_joined_and_takes_steps(cli, tmp_path):
    whole = write_months(tmp_path)
    joined = ["m*.nc", "--concat", "time"]
    report = json.loads(cli("info", *joined, "--json"))
    assert report["arrays"]["t"]["shape"] == [6, 3]
    assert report["arrays"]["t"]["dimensions"] == ["time", "lat"]
    assert [end[:10] for end in report["coordinates"]["time"]] == ["2021-01-01", "2021-03-15"]
    assert "(time: 6, lat: 3)" in cli("info", *joined)

    cli("read", *joined, ".sel(time='2021-02', lat=50)['t']", "-o", "t.npy")
    assert np.load(tmp_path / "t.npy").tolist() == [273, 276]
    assert "t:\n" in cli("read", *joined, ".mean('time')")
    assert "['NAME']" in cli("read", *joined, "-o", "t.npy", status=1)
    assert json.loads(cli("explain", *joined, ".isel(lat=0)", "--json"))["bytes_selected"] > 0

    cli("copy", "m*.nc", "out.zarr", ".groupby('time.month').mean()", "--concat", "time")
    expected = whole.groupby("time.month").mean()
    xarray.testing.assert_allclose(xarray.open_zarr(tmp_path / "out.zarr"), expected)
    assert "concat" in cli("copy", "m*.nc", "other.zarr", status=1)

    cli("save", "m*.nc", "all.ixform.json", "--concat", "time")
    np.testing.assert_array_equal(ixform.open(tmp_path / "all.ixform.json")["t"], whole["t"])


def test_a_dataset_is_appended_once(cli, tmp_path):
    whole = write_months(tmp_path)
    cli("copy", "m1.nc", "all.zarr")
    assert "--axis" in cli("append", "all.zarr", "--from", "m2.nc", status=1)
    cli("append", "all.zarr", "--from", "m2.nc", "--axis", "time")
    cli("append", "all.zarr", "--from", "m[23].nc", "--concat", "time")
    xarray.testing.assert_allclose(xarray.open_zarr(tmp_path / "all.zarr"), whole)


def test_a_pyramid_takes_a_method_and_a_scale(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 1, 5, 7], [1, 9, 7, 7]], "u1"))
    cli("pyramid", "a.npy", "a.zarr", "--levels", 2, "--method", "mode", "--scale", "0.5,2")
    pyramid = ixform.open(tmp_path / "a.zarr")
    assert pyramid["1"].read().tolist() == [[1, 7]]
    level = pyramid.attributes["ome"]["multiscales"][0]["datasets"][1]
    assert level["coordinateTransformations"][0]["scale"] == [1, 4]


def test_an_output_replaces_neither_indices_nor_what_references_lead_to(cli, tmp_path):
    np.save(tmp_path / "rows.npy", np.array([1, 2], "<i8"))
    before = (tmp_path / "rows.npy").read_bytes()
    array = {"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "<i8", "order": "C"}
    array |= {"fill_value": 0, "compressor": None, "filters": None}
    (tmp_path / "r.json").write_text(json.dumps({".zarray": array, "0": ["rows.npy", 128, 16]}))
    for source in ["a", "[@rows.npy]"], ["r.json", "[::-1]"]:
        assert "another name" in cli("read", *source, "-o", "rows.npy", status=1)
    assert (tmp_path / "rows.npy").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--headers=Key: secret"], "--headers"),
        (["[0]", "--headers", "Key: secret"], "--headers"),
        (["-HKey: secret"], "-H"),
        (["--header", "Key:", "Bearer", "secret"], "too many"),
    ],
)
def test_a_mistyped_header_is_not_shown(cli, words, cause):
    message = cli("read", "a", *words, status=2)
    assert cause in message and "secret" not in message
