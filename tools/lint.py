"""Runs the formatters and linters. With --fix it formats, and leaves out the slow clang-tidy."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from checkout import CORES, ROOT, clang_flags, sources


def passes(command: list[str]) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        print(f"{command[0]}:\n{done.stdout}{done.stderr}", flush=True)
    return not done.returncode


def main() -> int:
    fix = sys.argv[1:] == ["--fix"]
    starlark = sources("*.bazel", "*.bzl", "WORKSPACE")
    commands = [
        ["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *sources("*.cc", "*.h")],
        ["buildifier", *([] if fix else ["-mode=check", "-lint=warn"]), *starlark],
        ["ruff", "format", *([] if fix else ["--diff"])],
        ["ruff", "check", *(["--fix"] if fix else [])],
        ["mypy"],
    ]
    results = [passes(command) for command in commands]
    with clang_flags() as flags, ThreadPoolExecutor(CORES) as pool:
        tidied = [] if fix else sources("*.cc")
        results += pool.map(
            passes, (["clang-tidy", "--quiet", path, "--", *flags] for path in tidied)
        )
    print(f"lint: {sum(results)} of {len(results)} checks are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
