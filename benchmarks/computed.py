"""What computed views cost in time and memory, as ratios within one run."""

import pickle
import sys
import tempfile

import numpy as np
from system import Figures, noise, peak_megabytes, seconds

import ixform


def make_slice_and_pickle(folder: str) -> Figures:
    def cost(length: int) -> float:
        view = ixform.create(folder, length, "i2", 1000, overwrite=True, sync=False)
        return seconds(lambda: pickle.dumps(view.roll(7, 0).pad(3, "reflect").windows(4, 0)[5:]))

    yield "a stack on 10^12 elements, over one on 10^4", cost(10**12) / cost(10**4), 2


def against_numpy(folder: str) -> Figures:
    view = ixform.create(folder, (64, 512, 512), "i2", (1, 512, 512), sync=False)
    view.write(noise(view.shape, "i2"))
    scale = np.float32(0.01)
    by_hand = seconds(lambda: view.read() * scale + 1)
    yield "rescale, over a read and NumPy", seconds(view.rescale(scale, 1).read) / by_hand, 1


def downsample_memory(folder: str) -> Figures:
    ixform.create(folder, (512, 1000, 1000), "u2", (64, 100, 100), fill_value=1)
    opening = f"import ixform; view = ixform.open({folder!r})"
    idle = peak_megabytes(sys.executable, "-c", opening)
    peak = peak_megabytes(sys.executable, "-c", f"{opening}; view.downsample(7).read()")
    yield "MB to downsample by 7, over the array's", (peak - idle) / 1024, 0.05


def memory_over_ten_times_the_data(folder: str) -> Figures:
    work = {
        "a time mean": "v.mean(0).read()",
        "monthly deviations": "v.groupby(np.arange(len(v)) % 12).std().read()",
        "the largest anomaly of a speed": "(np.hypot(v, v[::-1]) - v.mean(0)).max().read()",
    }
    view = ixform.create(folder, (2000, 256, 256), "f4", (4, 256, 256), sync=False)
    view.write(noise((256, 256), "f4"))
    for what, code in work.items():
        opening = f"import ixform, numpy as np; v = ixform.open({folder!r})"
        small, large = (
            peak_megabytes(sys.executable, "-c", f"{opening}[:{dates}]; {code}")
            for dates in (200, 2000)
        )
        yield f"peak for {what} of 524 MB ({large:.0f} MB), over that of 52 MB", large / small, 1.1


if __name__ == "__main__":
    missed = False
    for measure in (
        make_slice_and_pickle,
        against_numpy,
        downsample_memory,
        memory_over_ten_times_the_data,
    ):
        with tempfile.TemporaryDirectory() as scratch:
            for what, value, most in measure(scratch):
                print(f"{what}: {value:.3g} (at most {most})", "MISSED" * (value > most))
                missed |= value > most
    sys.exit(missed)
