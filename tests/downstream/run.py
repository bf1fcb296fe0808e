"""Builds and runs projects that depend on ixform's last commit: run.py [PROJECT...]"""

import sys
import tempfile
import time
from pathlib import Path

import with_bazel
import with_cmake
import with_pip

PROJECTS = [
    with_bazel.planner_only,
    with_bazel.bzlmod,
    with_bazel.workspace_git,
    with_bazel.workspace_archive,
    with_cmake.installed,
    with_cmake.fetch_content,
    with_cmake.shared_by_clang,
    with_cmake.arm,
    with_pip.wheel,
    with_pip.pip_git,
]

if __name__ == "__main__":
    by_name = {project.__name__: project for project in PROJECTS}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or by_name:
            began = time.monotonic()
            report = by_name[name](Path(scratch, name))
            print(f"{name}: {report} ({time.monotonic() - began:.0f} s)", flush=True)
