"""Builds the fuzz targets with libFuzzer, and runs each: fuzz.py [SECONDS [TARGET...]]"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import CORES, PREFIX, ROOT, clang_flags, sources

WORK = Path(os.environ["IXFORM_HOME"], "fuzz")
INPUTS = ROOT / "tests/fuzz/inputs"
LAYERS = ("transform", "resolve", "storage")
LEFT_OUT = {"storage/aws", "storage/hdf5"}
KERNELS = [path for path in ROOT.glob("storage/*/*.cc") if "foreach_target.h" in path.read_text()]
EIGEN = ROOT / "transform/eigen.cc"
LIBRARIES = "blosc bz2 curl deflate hwy jpeg lz4 lzma openjp2 pugixml tiff zstd"
SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def join(folder: str) -> Path:
    """The folder's sources as one unit. Highway includes its source itself, so that stays apart."""
    parts = [path for path in sorted((ROOT / folder).glob("*.cc")) if path not in (*KERNELS, EIGEN)]
    unit = WORK / f"{folder.replace('/', '_')}.cc"
    unit.write_text("".join(f'#include "{part}"\n' for part in parts))
    return unit


def build() -> Path:
    folders = {os.path.dirname(path) for path in sources("*.cc") if path.startswith(LAYERS)}
    units = [*map(join, sorted(folders - LEFT_OUT)), *KERNELS, ROOT / "tests/fuzz/targets.cc"]
    with clang_flags() as flags, ThreadPoolExecutor(CORES) as pool:
        compiler = [
            "clang-22",
            "--driver-mode=g++",
            *flags,
            *SANITIZERS,
            "-O1",
            "-gline-tables-only",
            "-DNDEBUG_SANITIZER",
        ]

        def compile_one(unit: Path) -> Path:
            output = WORK / f"{unit.stem}.o"
            subprocess.run([*compiler, "-c", unit, "-o", output], check=True)
            return output

        objects = list(pool.map(compile_one, units))
        libraries = [f"-l{name}" for name in LIBRARIES.split()]
        libraries += map(str, PREFIX.glob("lib/libabsl_*.so"))
        search = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-Wl,--as-needed"]
        subprocess.run(
            [*compiler, *objects, *search, *libraries, "-o", WORK / "fuzzer"], check=True
        )
    return WORK / "fuzzer"


def survives(fuzzer: Path, target: str, seconds: str) -> bool:
    (WORK / target).mkdir(exist_ok=True)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={INPUTS / target}/"]
    environment = {"IXFORM_FUZZ_TARGET": target, "ASAN_OPTIONS": "allocator_may_return_null=1"}
    command = [str(fuzzer), *options, str(WORK / target), str(INPUTS / target)]
    done = subprocess.run(command, env=os.environ | environment, stderr=subprocess.PIPE)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(f"{target}:", *lines[-70 if done.returncode else -1 :], sep="\n", flush=True)
    return not done.returncode


def main(seconds: str = "600", *targets: str) -> int:
    WORK.mkdir(exist_ok=True)
    fuzzer = build()
    with ThreadPoolExecutor(CORES) as pool:
        names = targets or sorted(path.name for path in INPUTS.iterdir())
        results = list(pool.map(lambda name: survives(fuzzer, name, seconds), names))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
