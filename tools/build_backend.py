"""scikit-build-core, with ./dev's compiler and libraries, and auditwheel to bundle the latter."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from auditwheel.wheeltools import InWheel
from scikit_build_core import build
from scikit_build_core.build import build_sdist

from licenses import copy_licenses

__all__ = ["build_sdist", "build_wheel"]

Settings = dict[str, list[str] | str]


def _enter_environment() -> Path:
    for name in ("PATH", "CC", "CXX", "CMAKE_PREFIX_PATH", "IXFORM_PREFIX"):
        value = subprocess.check_output(["./dev", "exec", "printenv", name], text=True)
        os.environ[name] = value.removesuffix("\n")
    return Path(os.environ["IXFORM_PREFIX"])


def _check_python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").exists():
        version = sysconfig.get_python_version()
        raise SystemExit(f"{folder}/Python.h is missing; on Debian, install python{version}-dev")
    return folder


def _reach_debian_headers(headers: Path, scratch: Path) -> None:
    """Debian's pyconfig.h includes one from /usr/include, where the pinned compiler does not look.

    Only Python's own folder is linked, since the system's C library is not that compiler's.
    """
    below = Path(sysconfig.get_config_var("MULTIARCH") or "", headers.name)
    if (headers.parent / below).is_dir():
        (scratch / below).parent.mkdir(parents=True)
        (scratch / below).symlink_to(headers.parent / below)
        paths = [str(scratch), *filter(None, [os.environ.get("CPLUS_INCLUDE_PATH")])]
        os.environ["CPLUS_INCLUDE_PATH"] = os.pathsep.join(paths)


@contextmanager
def _on_the_terminal() -> Iterator[None]:
    """pip hides a build's output unless it fails, so for minutes it would seem to hang."""
    began, is_done = time.monotonic(), threading.Event()

    def report() -> None:
        with suppress(OSError), open("/dev/tty", "w") as terminal:
            while not is_done.wait(20):
                seconds = time.monotonic() - began
                line = f"ixform: building for {seconds:.0f} s; pip -v shows each step"
                print(line, file=terminal, flush=True)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()


@_on_the_terminal()
def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    headers = _check_python_headers()
    if config_settings and config_settings.pop("ixform.dependencies", None) == "system":
        return build.build_wheel(wheel_directory, config_settings)
    prefix = _enter_environment()
    settings: Settings = {
        "cmake.define.IXFORM_AWS": "ON",
        "cmake.define.CMAKE_INSTALL_RPATH": str(prefix / "lib"),
        # auditwheel does not bundle libstdc++, and this compiler's is newer than most systems'.
        "cmake.define.CMAKE_MODULE_LINKER_FLAGS": "-static-libstdc++ -Wl,--exclude-libs,ALL",
    }
    with tempfile.TemporaryDirectory() as scratch:
        _reach_debian_headers(headers, Path(scratch, "include"))
        plain = Path(scratch, build.build_wheel(scratch, settings | (config_settings or {})))
        repair = ["repair", "--strip", "--only-plat", "--wheel-dir", f"{scratch}/repaired"]
        subprocess.run([sys.executable, "-m", "auditwheel", *repair, plain], check=True)
        (repaired,) = Path(scratch, "repaired").iterdir()
        with InWheel(repaired, Path(wheel_directory, repaired.name)) as contents:
            (info,) = contents.glob("*.dist-info")
            copy_licenses(prefix, contents / "ixform.libs", info / "licenses/bundled")
    return repaired.name
