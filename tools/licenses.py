"""The licences of the conda-forge packages that a wheel or an installed folder bundles.

licenses.py keep PREFIX saves them from conda's cache, which may be emptied later.
licenses.py copy PREFIX FOLDER puts those of FOLDER's libraries in FOLDER/licenses.
"""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

# These leave code in ixform's own binaries.
COMPILED_IN = {"cli11", "eigen", "libstdcxx", "nanobind", "nlohmann_json", "utfcpp"}


def _packages(prefix: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]


def _stem(library: str) -> str:
    """Without the version, and without the hash that auditwheel adds."""
    return re.sub(r"(-[0-9a-f]{8})?\.so.*", "", Path(library).name)


def keep_licenses(prefix: Path) -> None:
    for package in _packages(prefix):
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.exists():
            shutil.copytree(texts, prefix / "licenses" / package["name"], dirs_exist_ok=True)


def copy_licenses(prefix: Path, libraries: Path, target: Path) -> None:
    bundled = {_stem(path.name) for path in libraries.iterdir()}
    target.mkdir(parents=True, exist_ok=True)
    lines = ["These libraries are from conda-forge, under their own licences.", ""]
    for package in _packages(prefix):
        name = package["name"]
        own = {_stem(path) for path in package["files"] if re.match(r"lib/[^/]+\.so", path)}
        if name in COMPILED_IN or own & bundled:
            lines.append(f"{name} {package['version']}: {package['license']}")
            if (prefix / "licenses" / name).exists():
                shutil.copytree(prefix / "licenses" / name, target / name, dirs_exist_ok=True)
    (target / "CONTENTS").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    if sys.argv[1] == "keep":
        keep_licenses(Path(sys.argv[2]))
    else:
        copy_licenses(Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[3], "licenses"))
