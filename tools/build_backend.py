"""Lets pip build the package from source, by way of ./dev."""

import shutil
import subprocess
import sys
from pathlib import Path


def _make(directory: str, *arguments: str) -> str:
    done = subprocess.run(["./dev", *arguments], check=True, stdout=subprocess.PIPE, text=True)
    made = Path(done.stdout.splitlines()[-1])
    shutil.move(made, Path(directory, made.name))
    return made.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    try:
        return _make(wheel_directory, "wheel", sys.executable)
    finally:
        # pip deletes its checkout, which would leave Bazel's server and outputs behind.
        subprocess.run(["./dev", "bazel", "clean", "--expunge"], check=False)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    return _make(sdist_directory, "dist")
