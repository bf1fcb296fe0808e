"""Every example in the README and the manual is run here, or is part of a program that is."""

import doctest
import re
import shlex
import shutil
import subprocess

import pytest

from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@each_page
def test_sessions_print_what_the_page_shows(page, tmp_path, monkeypatch, cli):
    shutil.copytree(ROOT / "docs/examples/ramp.zarr", tmp_path / "docs/examples/ramp.zarr")
    monkeypatch.chdir(tmp_path)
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
