"""What the scripts that ./dev runs need to know about the checkout and its environment."""

import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomllib

ROOT = Path(__file__).resolve().parent.parent
PREFIX = Path(os.environ["IXFORM_PREFIX"])
CORES = len(os.sched_getaffinity(0))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def sources(*patterns: str) -> list[str]:
    """Paths from the root. Bazel's links are not followed."""
    found = [path.relative_to(ROOT) for pattern in patterns for path in ROOT.rglob(pattern)]
    return sorted(
        str(path)
        for path in found
        if not path.parts[0].startswith(("bazel-", ".", "build", "dist"))
    )


@contextmanager
def clang_flags() -> Iterator[list[str]]:
    """Lets Clang compile any source against the libraries of the environment's GCC."""
    target = output_of("gcc", "-dumpmachine").strip()
    packages = Path(sysconfig.get_path("purelib"))
    system = [PREFIX / "include", PREFIX / "include/eigen3", packages / "nanobind/include"]
    system += [PREFIX / "include/openjpeg-2.5", Path(sysconfig.get_path("include"))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ixform").symlink_to(ROOT)
        yield [
            "-std=c++20",
            "-DNDEBUG",
            f"--target={target}",
            f"--gcc-toolchain={PREFIX}",
            f"--sysroot={PREFIX / target / 'sysroot'}",
            f"-I{folder}",
            f"-I{ROOT}",
            *(f"-isystem{path}" for path in system),
        ]
