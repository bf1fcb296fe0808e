"""Copies binaries with the environment's shared libraries, so that they run without it."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from checkout import PREFIX, output_of


def needed_libraries(*binaries: Path) -> set[Path]:
    paths = re.findall(r"=> (/.+) \(0x", output_of("ldd", *binaries))
    return {PREFIX / "lib" / Path(path).name for path in paths if Path(path).is_relative_to(PREFIX)}


def bundle(
    binary: Path, target: Path, libraries: Iterable[Path], folder: Path, tag: str = ""
) -> None:
    """`tag` goes into the libraries' names, to keep them apart from a process's other copies."""
    names = {path: path.name.replace(".so", f"{tag}.so", 1) for path in libraries}
    renames = [
        word for path, name in names.items() for word in ("--replace-needed", path.name, name)
    ]
    for source, copy in [
        (binary, target),
        *((path, folder / name) for path, name in names.items()),
    ]:
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
        output_of("strip", "--strip-unneeded", copy)
        search = os.path.join("$ORIGIN", os.path.relpath(folder, copy.parent))
        output_of("patchelf", "--force-rpath", "--set-rpath", search, copy)
        if tag:
            output_of(
                "patchelf", *renames, *(["--set-soname", copy.name] if copy != target else []), copy
            )
    (folder / "CONTENTS").write_text(describe(names))


def describe(libraries: Iterable[Path]) -> str:
    files = {str(path.resolve().relative_to(PREFIX.resolve())) for path in libraries}
    packages = [json.loads(path.read_text()) for path in sorted(PREFIX.glob("conda-meta/*.json"))]
    return "These libraries are from conda-forge, under their own licences.\n\n" + "".join(
        f"{package['name']} {package['version']}: {package['license']}\n"
        for package in packages
        if files.intersection(package["files"])
    )
