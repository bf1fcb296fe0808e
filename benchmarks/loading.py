"""How much memory `prefetch` takes, and how much waiting it hides: loading.py [NAME...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import ixform

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python"))

MIB = 1 << 20
BUDGET = 64 * MIB
ALLOWANCE = 48 * MIB  # For the chunks in flight, the threads, and the batch that the loop holds.

LOOP = """
import sys, numpy as np, ixform
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
view, rng = ixform.open(sys.argv[1]), np.random.default_rng(0)
before = peak()
batches = (view[rng.integers(len(view), size=64)] for _ in range(int(sys.argv[2])))
for batch in ixform.prefetch(batches, memory=int(sys.argv[3])):
    pass
print(peak() - before)
"""


def make_samples(path: Path, count: int) -> None:
    """Samples of 64 KiB, four to a chunk."""
    values = np.random.default_rng(0).integers(32, size=(count, 256, 256), dtype="u1")
    ixform.create(path, values.shape, "u1", chunks=(4, 256, 256), sync=False).write(values)


def memory(folder: Path) -> bool:
    make_samples(folder / "a", 1024)
    is_met = True
    for batches in 60, 600:
        words = [sys.executable, "-c", LOOP, str(folder / "a"), str(batches), str(BUDGET)]
        growth = int(subprocess.check_output(words))
        print(f"{batches} batches of 4 MiB in {BUDGET // MIB} MiB: peak {growth / MIB:.0f} MiB")
        is_met &= growth <= BUDGET + ALLOWANCE
    return is_met


def hidden_waiting(folder: Path) -> bool:
    from servers import FileServer

    make_samples(folder / "a", 1024)
    with FileServer(folder) as server:
        server.intercept = lambda handler: time.sleep(0.02)
        view = ixform.open(f"{server.url}/a")
        batches = [view[start : start + 16] for start in range(0, 1024, 16)]
        start = time.perf_counter()
        for batch in batches:
            batch.read()
        reading = time.perf_counter() - start

        waiting, start = 0.0, time.perf_counter()
        for _ in ixform.prefetch(batches, memory=16 * MIB):
            waiting += time.perf_counter() - start
            time.sleep(reading / len(batches))
            start = time.perf_counter()
    hidden = 1 - waiting / reading
    print(f"reading takes {reading:.2f} s, and a loop that works as long waits {waiting:.2f} s")
    print(f"hidden: {hidden:.1%}")
    return hidden >= 0.9


def main(names: list[str]) -> None:
    goals = {"memory": memory, "hidden_waiting": hidden_waiting}
    missed = []
    for name in names or goals:
        with tempfile.TemporaryDirectory() as folder:
            if not goals[name](Path(folder)):
                missed.append(name)
    if missed:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
