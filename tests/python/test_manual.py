"""Every example in the README and the manual is run here, or is part of a program that is."""

import doctest
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import xarray

from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def write_a_year(folder):
    """The files of the README's example, with north first and longitudes from 0 to 360."""
    folder.mkdir()
    lat, lon = np.arange(90.0, -91, -10), np.arange(0.0, 360, 10)
    in_europe = ((lat >= 35) & (lat <= 60))[:, None] & ((lon >= 350) | (lon <= 30))
    for month, mean in enumerate([272, 274, 278, 282, 286, 290, 292, 290, 286, 282, 278, 274], 1):
        time = np.datetime64(f"2021-{month:02}-01", "ns") + np.arange(3) * np.timedelta64(1, "D")
        values = np.where(in_europe, mean, 250.0) + np.array([-1, 0, 1])[:, None, None]
        coordinates = {"time": time, "lat": lat, "lon": ("lon", lon, {"units": "degrees_east"})}
        packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": mean, "_FillValue": -32767}
        dataset = xarray.Dataset({"t": (("time", "lat", "lon"), values)}, coordinates)
        dataset.to_netcdf(folder / f"{month}.nc", encoding={"t": packing})


@each_page
def test_sessions_print_what_the_page_shows(page, tmp_path, monkeypatch, cli):
    shutil.copytree(ROOT / "docs/examples/ramp.zarr", tmp_path / "docs/examples/ramp.zarr")
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":
        write_a_year(tmp_path / "months")
    session = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:[^$].*\n|\n)*)", "".join(blocks(page, "console")), re.M
    ):
        printed = re.sub(" +\n", "\n", cli(*shlex.split(command)[1:]))
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@each_page
def test_cpp_is_taken_from_the_compiled_examples(page):
    compiled = "".join(
        "".join(path.read_text().split()) for path in ROOT.glob("docs/examples/*.[ch]*")
    )
    for block in blocks(page, "cpp"):
        assert "".join(block.split()) in compiled


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https://)([\w./-]+\.\w+)[)#]", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        ("demo", "1603 1604 1605 1631 1658"),
        ("first_read", "7 2 1607 1602 3207 3202"),
        ("block_mean", "mean 1153"),
        ("first_plan", "7000 999999000 2000"),
    ],
)
def test_the_example_programs_run(program, printed):
    assert printed in subprocess.check_output([f"bazel-bin/docs/{program}"], cwd=ROOT, text=True)


def test_the_tutorial_runs(tmp_path):
    printed = subprocess.check_output(["bazel-bin/docs/tutorial", tmp_path / "a"], cwd=ROOT)
    assert printed.split() == b"1607 1952 [-1 -1 2]".split()
