"""Runs the formatters and linters."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import CORES, PREFIX, ROOT, clang_flags, output_of, sources

# clang-tidy is slow, so each source that it finds clean leaves its fingerprint here.
CLEAN = PREFIX / "tidied"
PUBLIC_HEADER = r"(transform|resolve|storage|testing|c)/\w+\.h"
# Programs of their own, and sources whose private names clash with their neighbours'.
NEVER_JOINED = (
    "docs/examples/",
    "storage/element/float_kernels.cc",
    "storage/element/total_kernels.cc",
    "storage/scatter/vector_kernels.cc",
    "tests/storage/concurrency_test.cc",
    "tests/storage/support.cc",
)

# The private headers that the front ends may include, by what they are for.
FRONT_END_HEADERS = {
    "messages and JSON text": "status base/byte_text base/json_text",
    "taking indices without a copy": "arithmetic maps numpy_indexing sequence",
    "NumPy's types and operands": (
        "compute/broadcast compute/steps compute/times element/convert_encoded element/numbers "
        "view/derived view/full"
    ),
    "xarray's labelled indexers": "dataset/select",
    "the arrays that an append converts to": "dataset/append_target",
    "the GIL, fork and exit": "base/fork base/named_lock base/parallel base/system base/task",
    "stores and codecs in Python": (
        "codec/builtin store/handles store/keys store/wave store/write_fence"
    ),
    "pickles and h5py": "hdf5/dimension_names open/packed_indices open/recipes open/saved_text",
}


def passes(command: list[str]) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        print(f"{command[0]}:\n{done.stdout}{done.stderr}", flush=True)
    return not done.returncode


def run_quick_checks(fix: bool) -> list[bool]:
    starlark = sources("*.bazel", "*.bzl", "WORKSPACE")
    commands = [
        ["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *sources("*.cc", "*.h")],
        ["buildifier", *([] if fix else ["-mode=check", "-lint=warn"]), *starlark],
        ["ruff", "format", *([] if fix else ["--diff"])],
        ["ruff", "check", *(["--fix"] if fix else [])],
        ["mypy"],
    ]
    return [*map(passes, commands), front_ends_keep_to_their_headers()]


def front_ends_keep_to_their_headers() -> bool:
    allowed = " ".join(FRONT_END_HEADERS.values()).split()
    private = re.compile(r'#include "ixform/(?:transform/internal/|storage/(?=\w+/))(.+)\.h"')
    strays = [
        f"{path} includes the private header {name}.h\n"
        for path in sources("*.cc", "*.h")
        if path.startswith(("c/", "cli/", "python/"))
        for name in private.findall((ROOT / path).read_text())
        if name not in allowed
    ]
    print(*strays, sep="", end="")
    return not strays


def fingerprint(path: str) -> str:
    """Changes with the checks, the source, and every header of ours that the source reaches."""
    reached = {ROOT / ".clang-tidy", ROOT / path}
    reached.update(ROOT / folder / ".clang-tidy" for folder in Path(path).parents)
    pending = [ROOT / path]
    while pending:
        source = pending.pop()
        for name in re.findall(r'^#include "(.+)"', source.read_text(), re.M):
            for header in (ROOT / name.removeprefix("ixform/"), source.parent / name):
                if header.exists() and header not in reached:
                    reached.add(header)
                    pending.append(header)
    texts = [each.read_bytes() for each in sorted(reached) if each.exists()]
    return hashlib.sha256(b"\0".join([path.encode(), *texts])).hexdigest()


def precompile(flags: list[str]) -> Path:
    """Parsing the common headers would otherwise take nearly half of clang-tidy's time."""
    compiled = CLEAN / "common_headers.pch"
    if not compiled.exists():
        draft = CLEAN / f"draft-{os.getpid()}"
        # A copy that outlives the checkout, away from the libraries, or they would be linted too.
        header = shutil.copy(ROOT / "tools/common_headers.h", CLEAN)
        options = ["-fpch-instantiate-templates", "-x", "c++-header", header, "-o", draft]
        output_of("clang-22", "--driver-mode=g++", *flags, *options)
        draft.rename(compiled)
    return compiled


def into_units(paths: list[str]) -> list[list[str]]:
    """Each folder's sources together, and the largest first, so that the cores end together."""
    units: dict[str, list[str]] = {}
    for path in paths:
        key = path if path.startswith(NEVER_JOINED) else os.path.dirname(path)
        units.setdefault(key, []).append(path)
    return sorted(units.values(), key=len, reverse=True)


def run_clang_tidy(paths: list[str]) -> list[bool]:
    CLEAN.mkdir(exist_ok=True)
    marks = {path: CLEAN / fingerprint(path) for path in paths}

    def tidy(path: str) -> list[str]:
        return ["clang-tidy", "--quiet", path, "--", *flags]

    def are_clean_together(unit: list[str]) -> bool:
        # In their own folder, for its .clang-tidy.
        with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=(ROOT / unit[0]).parent) as joined:
            joined.writelines((ROOT / path).read_text() for path in unit)
            joined.flush()
            return not subprocess.run(tidy(joined.name), capture_output=True).returncode

    def check(unit: list[str]) -> None:
        # Most of the time goes to the headers. Only a source alone gives messages their lines.
        are_clean = len(unit) > 1 and are_clean_together(unit)
        for path in unit:
            if are_clean or passes(tidy(path)):
                marks[path].touch()

    with clang_flags() as flags, ThreadPoolExecutor(CORES) as pool:
        flags += ["-include-pch", str(precompile(flags))]
        list(pool.map(check, into_units([path for path in paths if not marks[path].exists()])))
    return [mark.exists() for mark in marks.values()]


def compile_headers_alone() -> list[bool]:
    """Joined sources hide a missing include, and so does the precompiled header."""
    CLEAN.mkdir(exist_ok=True)
    headers = [path for path in sources("*.h") if re.fullmatch(PUBLIC_HEADER, path)]

    def compiles(path: str) -> bool:
        mark = CLEAN / fingerprint(path)
        command = ["clang-22", "--driver-mode=g++", *flags, "-w", "-fsyntax-only", "-x", "c++"]
        if mark.exists() or passes([*command, path]):
            mark.touch()
        return mark.exists()

    with clang_flags() as flags, ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(compiles, headers))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format, and leave out clang-tidy")
    parser.add_argument("--only", nargs="+", metavar="SOURCE", help="run only clang-tidy, on these")
    options = parser.parse_args()
    results = [] if options.only else run_quick_checks(options.fix)
    if not options.fix:
        results += run_clang_tidy(options.only or sources("*.cc"))
    if not options.fix and not options.only:
        results += compile_headers_alone()
    print(f"lint: {sum(results)} of {len(results)} checks are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
