"""Installs with pip, into a Python that knows nothing of the environment."""

import os
import re
import shutil
import sys
from pathlib import Path

from common import EXAMPLES, PREFIX, QUICK, READ, ROOT, run


def system_python():
    """The distribution's own interpreter, if it has headers. Its layout is the unusual one."""
    python = Path("/usr/bin/python3")
    return python if Path("/usr/include", python.resolve().name, "Python.h").exists() else None


def by_pip(folder, package, base=None):
    home = os.environ["IXFORM_HOME"]
    path = os.pathsep.join(part for part in os.get_exec_path() if not part.startswith(home))
    hidden = ("CC", "CXX", "JAVA_HOME", "IXFORM_PREFIX", "CMAKE_PREFIX_PATH")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env |= {"PATH": path, "CXXFLAGS": QUICK["CXXFLAGS"], "SKBUILD_CMAKE_BUILD_TYPE": "None"}
    base = base or shutil.which("python3", path=path) or sys.executable
    # Debian's Python comes without pip.
    run(base, "-m", "venv", "--without-pip", folder, env=env)
    python = folder / "bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        package(python, env),
        cwd=folder,
        env=env,
    )
    program = "import ixform, sys; print(*ixform.open(sys.argv[1])[::16, [7, 2]].read().flat)"
    assert run(python, "-c", program, EXAMPLES / "ramp.zarr", cwd=folder, env=env) == READ
    (packages,) = folder.glob("lib/*/site-packages")
    assert str(PREFIX) not in run("ldd", *packages.glob("ixform/_core*.so"))
    (info,) = packages.glob("ixform-*.dist-info")
    assert "ixform._xarray:Backend" in (info / "entry_points.txt").read_text()
    for bundled in ("blosc", "hdf5", "libabseil", "libcurl", "openssl"):
        assert any((info / "licenses/bundled" / bundled).iterdir())
    return re.search(r"Tag: (.*manylinux.*)", (info / "WHEEL").read_text())[1]


def wheel(folder):
    return by_pip(folder, lambda python, env: run("./dev", "wheel", python, env=env))


def pip_git(folder):
    return by_pip(folder, lambda python, env: f"git+file://{ROOT}", system_python())
