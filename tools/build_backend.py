"""scikit-build-core, with ./dev's compiler and libraries, and auditwheel to bundle the latter."""

import os
import subprocess
import sys
import tempfile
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


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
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
        plain = Path(scratch, build.build_wheel(scratch, settings | (config_settings or {})))
        repair = ["repair", "--strip", "--only-plat", "--wheel-dir", f"{scratch}/repaired"]
        subprocess.run([sys.executable, "-m", "auditwheel", *repair, plain], check=True)
        (repaired,) = Path(scratch, "repaired").iterdir()
        with InWheel(repaired, Path(wheel_directory, repaired.name)) as contents:
            (info,) = contents.glob("*.dist-info")
            copy_licenses(prefix, contents / "ixform.libs", info / "licenses/bundled")
    return repaired.name
