"""Packs the built package into dist/: make_wheel.py PYTHON, the one that it was built for."""

import platform
import re
import shutil
import sys
import tempfile
from pathlib import Path

from bundle import bundle, needed_libraries
from checkout import PROJECT, ROOT, output_of


def wheel_tag(python: str, binaries: set[Path]) -> str:
    minor = int(output_of(python, "-I", "-c", "import sys; print(sys.version_info.minor)"))
    interface = "cp312-abi3" if minor >= 12 else f"cp3{minor}-cp3{minor}"
    glibc = max(map(int, re.findall(r"GLIBC_2\.(\d+)", output_of("objdump", "-p", *binaries))))
    return f"{interface}-manylinux_2_{glibc}_{platform.machine()}"


def metadata() -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", PROJECT["name"]),
        ("Version", PROJECT["version"]),
        ("Summary", PROJECT["description"]),
        ("License-Expression", PROJECT["license"]),
        ("License-File", "LICENSE"),
        ("Requires-Python", PROJECT["requires-python"]),
        ("Description-Content-Type", "text/markdown"),
        *(("Requires-Dist", package) for package in PROJECT["dependencies"]),
    ]
    for extra, packages in PROJECT["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f"{package}; extra == '{extra}'") for package in packages]
    return (
        "".join(f"{name}: {value}\n" for name, value in fields)
        + "\n"
        + (ROOT / "README.md").read_text()
    )


def main(python: str) -> None:
    core = ROOT / "bazel-bin/python/package/ixform/_core.so"
    libraries = needed_libraries(core)
    tag = wheel_tag(python, {core, *libraries})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(
            ROOT / "python/ixform", folder / "ixform", ignore=shutil.ignore_patterns("__pycache__")
        )
        bundle(core, folder / "ixform/_core.so", libraries, folder / "ixform.libs", "-ixform")
        info = folder / f"ixform-{PROJECT['version']}.dist-info"
        (info / "licenses").mkdir(parents=True)
        shutil.copy(ROOT / "LICENSE", info / "licenses")
        shutil.copy(ROOT / "python/entry_points.txt", info)
        (info / "METADATA").write_text(metadata())
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: ixform\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        (ROOT / "dist").mkdir(exist_ok=True)
        output_of(sys.executable, "-m", "wheel", "pack", folder, "--dest-dir", ROOT / "dist")
    print(ROOT / f"dist/ixform-{PROJECT['version']}-{tag}.whl")


if __name__ == "__main__":
    main(*sys.argv[1:])
