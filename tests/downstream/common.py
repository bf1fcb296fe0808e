"""What the downstream projects share. Their build files are the blocks of docs/building.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["IXFORM_PREFIX"])
EXAMPLES = ROOT / "docs/examples"
READ = "7 2 1607 1602 3207 3202"
# What is tested is a build's wiring, so it is compiled in the quickest way.
QUICK = {
    "CMAKE_BUILD_TYPE": "None",
    "CXXFLAGS": "-std=c++20 -DNDEBUG -fstack-protector -includeixform_common_headers.h",
}


def run(*command, cwd=ROOT, env=None):
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def from_manual(title, replacements=()):
    """The block whose first line is the comment `title`."""
    text = re.search(
        rf"^# {title}\n(.*?)```", (ROOT / "docs/building.md").read_text(), re.S | re.M
    )[1]
    commit = run("git", "rev-parse", "HEAD")
    for old, new in [*replacements, ("URL", f"file://{ROOT}"), ("COMMIT", commit)]:
        text = text.replace(f'"{old}"', f'"{new}"')
    return text


def start(folder, files, *examples):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    for name in examples or ["first_read.cc"]:
        shutil.copy(EXAMPLES / name, folder)


def check_program(program, expected):
    assert run(program) == expected
    assert not re.search("hdf5|curl", run("ldd", program))
    return "runs"
