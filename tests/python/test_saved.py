"""Saved views."""

import json
import os
import pickle
import random
import re
import shutil
import subprocess
import types

import dask.base
import jsonschema
import numpy as np
import pytest
import xarray

import ixform
from chains import assert_same, counting, random_chain
from conftest import ROOT
from pinned_files import TEMPERATURES, write_files

SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/saved.schema.json").read_text()))


def stored(path, values, **options):
    view = ixform.create(path, values.shape, values.dtype, sync=False, **options)
    view.raw().write(values)
    return view


def days(folder, count=4):
    return ixform.concat([stored(folder / f"{i}.zarr", counting((2, 3)) + i) for i in range(count)])


def random_stack(rng, view):
    def axis():
        return rng.randrange(max(view.ndim, 1))

    def placed():
        origins = [[rng.randrange(4) for _ in view.shape] for _ in range(2)]
        return ixform.overlay([view, view[::-1]], origins, fill_value=1)

    steps = [
        lambda: random_chain(rng, view, np.zeros(view.shape, "i1"))[0],
        lambda: view[ixform.ranges([0, 0], [len(view)] * 2)],
        lambda: view.astype(rng.choice(["f4", "f8", "i8"])),
        lambda: view.rescale(rng.choice([2, 0.5]), 1),
        lambda: view.decode_cf(),
        lambda: view.raw(),
        lambda: view.pad(1, rng.choice(["constant", "edge", "wrap", "reflect", "symmetric"])),
        lambda: view.roll(rng.randrange(5), axis()),
        lambda: view.windows(2, axis()),
        lambda: view.downsample(2, rng.choice(["stride", "mean", "min", "max", "median", "mode"])),
        lambda: view * view - counting(view.shape[-1:]),
        lambda: np.hypot(view, rng.choice([2, np.inf, np.float32(0.1)])),
        lambda: ixform.where(view > 9, view, 3),
        lambda: view.clip(2, 30),
        lambda: getattr(view, rng.choice(["sum", "mean", "std", "max", "count", "any"]))(axis()),
        lambda: view.groupby(np.arange(len(view)) % 2, 0).mean(),
        lambda: ixform.concat([view, ixform.full(view.shape, 1, view.dtype), view], axis()),
        lambda: ixform.stack([view, view[::-1]], axis()),
        placed,
    ]
    taken = 0
    while taken < 4:
        try:
            step = rng.choice(steps)()
            if 0 < step.size < 5000:
                step.read()
                view, taken = step, taken + 1
        except (ValueError, IndexError, TypeError):
            continue
    return view


def test_random_stacks_go_to_the_command_and_back(tmp_path, cli):
    labels = {"labels": ["t", "y", "x"], "chunks": (2, 3, 2)}
    packing = {"scale_factor": 0.5, "_FillValue": 7, "units": "K"}
    arrays = [
        stored(tmp_path / "plain.zarr", counting((4, 5, 3)), **labels),
        stored(tmp_path / "packed.zarr", counting((4, 5, 3), "i2"), attributes=packing, **labels),
    ]
    for seed in range(50):
        view = random_stack(random.Random(seed), arrays[seed % 2])
        view.save(tmp_path / "sent.ixform.json")
        cli("save", "sent.ixform.json", "back.ixform.json", "[None]")
        SCHEMA.validate(json.loads((tmp_path / "back.ixform.json").read_text()))
        back = ixform.open(tmp_path / "back.ixform.json")[0]
        assert (back.labels, back.attributes) == (view.labels, view.attributes), seed
        assert_same(np.asarray(back), np.asarray(view))


def test_a_file_moves_with_its_data_and_is_written_through(tmp_path):
    view = days(tmp_path / "old")[1:5]
    expected = view.read()
    view.save(tmp_path / "old/view.ixform.json")
    assert str(tmp_path) not in (tmp_path / "old/view.ixform.json").read_text()
    (tmp_path / "old").rename(tmp_path / "new")
    moved = ixform.open(tmp_path / "new/view.ixform.json")
    assert_same(moved.read(), expected)
    assert_same(pickle.loads(pickle.dumps(moved)).read(), expected)
    with pytest.raises(OSError, match="read-only"):
        moved[0] = 1
    ixform.open(tmp_path / "new/view.ixform.json", "r+")[1] = 99
    assert ixform.open(tmp_path / "new/1.zarr")[0].read().tolist() == [99] * 3


def test_opening_asks_for_no_member_and_a_read_only_for_its_own(tmp_path, http):
    days(tmp_path).save(tmp_path / "all.ixform.json")
    view = ixform.open(f"{http.url}/all.ixform.json?key=secret")
    assert view[3:].explain()["chunks_touched"] == 3 and repr(view) and dask.base.tokenize(view)
    assert http.keys("") == ["all.ixform.json"]
    assert view[4].read().tolist() == [2, 3, 4]
    assert {key.split("/")[0] for key in http.keys(".zarr")} == {"2.zarr"}
    assert all(path.endswith("?key=secret") for _, path, *_ in http.requests)


@pytest.mark.parametrize(
    ("words", "values", "options"),
    [
        ("shape was", counting((3, 3)), {}),
        ("type was", counting((2, 3), "i8"), {}),
        ("scale_factor was", counting((2, 3)), {"attributes": {"scale_factor": 2}}),
        ("units was", counting((2, 3)), {"attributes": {"units": "days since 2000-01-01"}}),
    ],
)
def test_a_member_that_has_changed_is_named(tmp_path, words, values, options):
    days(tmp_path).save(tmp_path / "all.ixform.json")
    stored(tmp_path / "2.zarr", values, overwrite=True, **options)
    shutil.rmtree(tmp_path / "3.zarr")
    view = ixform.open(tmp_path / "all.ixform.json")
    assert view[0].read().tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=rf"2\.zarr.*{words}"):
        view[4].read()
    with pytest.raises(FileNotFoundError, match=r"3\.zarr"):
        view[6].read()


def test_a_member_outside_the_folder_needs_trust(tmp_path):
    view = days(tmp_path / "data", 1)
    (tmp_path / "views").mkdir()
    view.save(tmp_path / "views/a.ixform.json")
    with pytest.raises(PermissionError, match="trust"):
        ixform.open(tmp_path / "views/a.ixform.json").read()
    context = ixform.Context(trusted=[tmp_path / "data"])
    trusted = ixform.open(tmp_path / "views/a.ixform.json", context=context)
    assert_same(pickle.loads(pickle.dumps(trusted)).read(), view.read())


def test_no_password_query_or_header_is_saved_pickled_or_in_a_token(tmp_path, http):
    ixform.create_group(tmp_path / "g").create_array("a", 3, "i4").write([1, 2, 3])
    np.save(tmp_path / "b.npy", np.int32([4]))
    host = http.url.replace("//", "//ann:hunter2@")
    context = ixform.Context(headers={"X-Key": "hunter2"})
    group = ixform.open(f"{host}/g?sig=hunter2", context=context)
    view = ixform.concat([group["a"], ixform.open(f"{host}/b.npy?sig=hunter2")])
    for node in view, group:
        node.save(tmp_path / "a.ixform.json")
        text = (tmp_path / "a.ixform.json").read_bytes() + pickle.dumps(node)
        assert b"hunter2" not in text + repr(node.__dask_tokenize__()).encode()
    view.save(tmp_path / "a.ixform.json")
    with pytest.raises(ValueError, match="query"):
        ixform.open(f"{http.url}/a.ixform.json").read()
    assert ixform.open(f"{host}/a.ixform.json?sig=hunter2").read().tolist() == [1, 2, 3, 4]


def test_runs_stay_runs_and_a_shared_part_is_saved_once(tmp_path):
    view = ixform.create(tmp_path / "a", 10**12, "i4", 1000)
    view = view[ixform.ranges([0, 5 * 10**11], [10**11, 6 * 10**11])].windows(5, 0)
    for _ in range(8):
        view = ixform.concat([view, view])
    view.save(tmp_path / "a.ixform.json")
    text = (tmp_path / "a.ixform.json").read_text()
    assert len(text) < 3000 and text.count('"location"') == 1
    assert ixform.open(tmp_path / "a.ixform.json")[-1].read().tolist() == [0] * 5


def test_saving_keeps_the_permissions_and_a_failure_keeps_the_file(tmp_path):
    path = tmp_path / "a.ixform.json"
    view = days(tmp_path, 1)
    view.save(path)
    path.chmod(0o640)
    view[0].save(path)
    with pytest.raises(ValueError, match="no path or URL"):
        ixform.create(ixform.MemoryStore(), 3, "i4").save(path)
    ixform.open(path)[1:].save(path)
    assert path.stat().st_mode & 0o777 == 0o640
    assert ixform.open(path).read().tolist() == [1, 2]
    assert sorted(os.listdir(tmp_path)) == ["0.zarr", "a.ixform.json"]


def test_saving_does_not_replace_data(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    for view in ixform.open(tmp_path / "a.npy"), ixform.from_array([1]):
        with pytest.raises((ValueError, FileExistsError), match=r"a\.npy"):
            view.save(tmp_path / "a.npy")
    view = stored(tmp_path / "z", counting(3) + 1)
    (tmp_path / "link.ixform.json").symlink_to("a.npy")
    for name in "z/c/0", "link.ixform.json":
        with pytest.raises(FileExistsError, match="not a saved view"):
            view.save(tmp_path / name)
    (tmp_path / "out.ixform.json").symlink_to("z/v.ixform.json")
    with pytest.raises(ValueError, match="link out of its folder"):
        view.save(tmp_path / "out.ixform.json")
    assert (np.load(tmp_path / "a.npy").tolist(), view.read().tolist()) == ([0, 1, 2], [1, 2, 3])


def test_names_and_attributes_that_look_like_escapes_stay_as_they_are(tmp_path, http):
    attributes = {"a": {"$bytes": "YQ=="}, "b": {"$object": {"$number": "NaN"}}}
    stored(tmp_path / "aA", counting(2) + 9)
    stored(tmp_path / "a%41 ?#", counting(2), attributes=attributes).save(tmp_path / "v.json")
    view = ixform.open(f"{http.url}/v.json")
    assert (view.read().tolist(), view.attributes) == ([0, 1], attributes)


def test_a_dataset_is_saved_with_its_selection(tmp_path):
    write_files(tmp_path)
    dataset = ixform.open_dataset([tmp_path / name for name in TEMPERATURES], "time")
    dataset.sel(time=slice(1, 3)).save(tmp_path / "d.ixform.json")
    SCHEMA.validate(json.loads((tmp_path / "d.ixform.json").read_text()))
    again = ixform.open(tmp_path / "d.ixform.json")
    assert again["time"].read().tolist() == [1, 2, 3]
    assert (again.sel(time=2)["t"].read(), again["t"].attributes["units"]) == (2.25, "K")
    assert ixform.open(tmp_path / "d.ixform.json/t")[-1].read() == 3


@pytest.mark.parametrize("files", [3, 12])
@pytest.mark.parametrize("change", [{"time": [99]}, {"lat": [20, 10]}, {"site": ["b", "a"]}])
def test_a_saved_dataset_refuses_a_member_with_other_coordinates(tmp_path, files, change):
    def write(day, **changed):
        coordinates = {"time": [day], "lat": [10, 20], "site": ["a", "b"]} | changed
        values = {"t": (list(coordinates), np.full((1, 2, 2), float(day)))}
        xarray.Dataset(values, coordinates).to_netcdf(tmp_path / "draft")
        os.replace(tmp_path / "draft", tmp_path / f"{day}.nc")

    for day in range(files):
        write(day)
    dataset = ixform.open_dataset(f"{tmp_path}/*.nc", "time")
    dataset.save(tmp_path / "d.ixform.json")
    ixform.open(tmp_path / "d.ixform.json").save(tmp_path / "again.ixform.json")
    pickled = pickle.dumps(dataset["t"])
    write(1)
    write(2, **change)
    saved = [ixform.open(tmp_path / f"{name}.ixform.json/t") for name in ("d", "again")]
    for view in *saved, pickle.loads(pickled):
        assert view[:2, 0, 0].read().tolist() == [0, 1]
        with pytest.raises(ValueError, match=rf"2\.nc/{next(iter(change))} has other values"):
            view[2].read()


@pytest.mark.parametrize(
    "values",
    [
        np.array([np.nan, -np.inf, -0.0, 0.1], "f4"),
        np.array([2**64 - 1], "u8"),
        np.array(["é", ""], "T"),
        np.array([b"\xff", b"$bytes"], object),
        np.array(["2020-01-01", "NaT"], "M8[s]"),
        np.array([(1, 2.5)], "i2,f8"),
        np.array([True, False]),
        np.zeros((0, 2), "c8"),
    ],
    ids=lambda values: str(values.dtype),
)
def test_an_array_in_memory_is_saved_with_its_values(tmp_path, values):
    ixform.from_array(values).save(tmp_path / "a.ixform.json")
    SCHEMA.validate(
        json.loads((tmp_path / "a.ixform.json").read_text(), parse_constant=pytest.fail)
    )
    assert_same(ixform.open(tmp_path / "a.ixform.json").read(), values)


def test_files_past_the_limits_or_of_a_later_version_are_refused(tmp_path):
    def opened(parts, version=1):
        first = {"kind": "memory", "arguments": {"shape": [1], "dtype": "int8", "values": [1]}}
        saved = {"$format": "ixform", "version": version, "root": len(parts)}
        (tmp_path / "a.json").write_text(json.dumps(saved | {"parts": [first, *parts]}))
        return ixform.open(tmp_path / "a.json")

    def chain(length, uses):
        return [
            {"kind": "concat", "arguments": {"axis": 0}, "members": [i] * uses}
            for i in range(length)
        ]

    assert opened(chain(3, 2)).read().tolist() == [1] * 8
    for words, parts in [
        ("nested past the limit", chain(1001, 1)),
        ("parts are past the limit", chain(40, 2)),
        ("an earlier part", [{"kind": "concat", "arguments": {"axis": 0}, "members": [1]}]),
        ("does not know the kind", [{"kind": "exec", "members": [0]}]),
    ]:
        with pytest.raises(ValueError, match=words):
            opened(parts)
    with pytest.raises(ValueError, match="version 2"):
        opened([], 2)


def test_a_token_follows_the_selection_and_the_files_version(tmp_path):
    def token(key=...):
        return dask.base.tokenize(ixform.open(tmp_path / "a.npy")[key])

    np.save(tmp_path / "a.npy", np.arange(4))

    def token_of_holder():
        return dask.base.tokenize(types.SimpleNamespace(view=ixform.open(tmp_path / "a.npy")))

    first, held = token(), token_of_holder()
    assert held == token_of_holder()
    assert first == token() != token([0, 1]) != token([0, 2])
    np.save(tmp_path / "b.npy", np.arange(4) + 1)
    os.replace(tmp_path / "b.npy", tmp_path / "a.npy")
    assert token() != first and token_of_holder() != held


def test_the_manuals_program_hands_a_view_to_another_process():
    program = "bazel-bin/docs/hand_over"
    text = subprocess.check_output([program, "send"], cwd=ROOT)
    assert subprocess.check_output([program], cwd=ROOT, input=text).strip() == b"[   9 3209 6409]"


@pytest.mark.parametrize(
    ("language", "test"), [("c", "api_test.c"), ("fortran", "fortran_test.f90")]
)
def test_the_manuals_c_and_fortran_are_taken_from_their_tests(language, test):
    (block,) = re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs/c.md").read_text(), re.S | re.M
    )
    assert "".join(block.split()) in "".join((ROOT / "tests/c" / test).read_text().split())


@pytest.mark.parametrize("second", ["read-only", "missing"])
def test_a_write_that_one_member_refuses_reaches_none(tmp_path, second):
    first = stored(tmp_path / "a", np.ones(3, "i4"))
    np.save(tmp_path / "b.npy", np.ones(3, "i4"))
    views = [first, ixform.open(tmp_path / "b.npy")]
    ixform.concat(views).save(tmp_path / "concat.json")
    ixform.overlay(views, [(0,), (2,)]).save(tmp_path / "overlay.json")
    if second == "missing":
        os.remove(tmp_path / "b.npy")
    for name in "concat.json", "overlay.json":
        with pytest.raises(OSError, match=r"b\.npy"):
            ixform.open(tmp_path / name, "r+").write(7)
        assert first.read().tolist() == [1, 1, 1]
    ixform.open(tmp_path / "concat.json", "r+")[:2] = 7
    assert first.read().tolist() == [7, 7, 1]


def test_a_link_finds_the_members_beside_its_target_or_else_beside_itself(tmp_path):
    real, other = tmp_path / "real", tmp_path / "other"
    stored(real / "a", counting(3)).save(real / "v.json")
    other.mkdir()
    (other / "v.json").symlink_to("../real/v.json")
    view = ixform.open(other / "v.json")
    assert pickle.loads(pickle.dumps(view)).read().tolist() == view.read().tolist() == [0, 1, 2]
    stored(other / "a", counting(3) + 5)
    with pytest.raises(ValueError, match=r"could be .*other/a or .*real/a"):
        ixform.open(other / "v.json")
    shutil.rmtree(real / "a")
    assert ixform.open(other / "v.json").read().tolist() == [5, 6, 7]


def test_a_view_that_was_saved_in_a_zip_pickles(tmp_path, http):
    stored(tmp_path / "in/a", counting(3))[1:].save(tmp_path / "in/v.ixform.json")
    shutil.make_archive(str(tmp_path / "z"), "zip", tmp_path / "in")
    for folder in tmp_path, http.url:
        view = ixform.open(f"{folder}/z.zip/v.ixform.json")
        assert pickle.loads(pickle.dumps(view)).read().tolist() == [1, 2]


def test_the_keys_of_a_file_with_the_usual_name_may_have_any_order(tmp_path):
    path = tmp_path / "v.ixform.json"
    days(tmp_path).save(path)
    want = ixform.open(path).read()
    path.write_text(json.dumps(dict(reversed(json.loads(path.read_text()).items()))))
    assert_same(ixform.open(path).read(), want)
