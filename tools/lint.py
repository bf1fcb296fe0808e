"""Runs the formatters and linters."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import CORES, PREFIX, ROOT, clang_flags, output_of, sources

# clang-tidy is slow, so each source that it finds clean leaves its fingerprint here.
CLEAN = PREFIX / "tidied"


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
    return [passes(command) for command in commands]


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


def run_clang_tidy(paths: list[str]) -> list[bool]:
    CLEAN.mkdir(exist_ok=True)

    def is_clean(path: str) -> bool:
        mark = CLEAN / fingerprint(path)
        if not mark.exists() and passes(["clang-tidy", "--quiet", path, "--", *flags]):
            mark.touch()
        return mark.exists()

    with clang_flags() as flags, ThreadPoolExecutor(CORES) as pool:
        flags += ["-include-pch", str(precompile(flags))]
        return list(pool.map(is_clean, paths))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format, and leave out clang-tidy")
    parser.add_argument("--only", nargs="+", metavar="SOURCE", help="run only clang-tidy, on these")
    options = parser.parse_args()
    results = [] if options.only else run_quick_checks(options.fix)
    if not options.fix:
        results += run_clang_tidy(options.only or sources("*.cc"))
    print(f"lint: {sum(results)} of {len(results)} checks are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
