"""Work and memory stay bounded where computed views nest, group or overlap."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ixform
from chains import counting

PEAK = """
import sys, ixform, numpy as np
def peak():
    return next(int(l.split()[1]) >> 10 for l in open("/proc/self/status") if "VmHWM" in l)
v = ixform.open(sys.argv[1])
v[0, 0, 0].read()
before = peak()
ixform.copy({}, sys.argv[2], memory=16 << 20, sync=False)
print(peak() - before)
"""


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("width", [8, 600])
def test_each_round_of_clipping_adds_only_its_own_passes(tmp_path, axis, width):
    want = np.random.default_rng(0).standard_t(3, (16, 64, width))
    view = ixform.create(tmp_path, want.shape, "f8", (16, 32, width), sync=False)
    view.write(want)
    rounds = 5
    for _ in range(rounds):
        spread = view.std(axis, skipna=True)
        view = ixform.where(abs(view - view.mean(axis, skipna=True)) < 3 * spread, view, np.nan)
        want = np.where(
            abs(want - np.nanmean(want, axis)) < 3 * np.nanstd(want, axis), want, np.nan
        )
    with ixform.ReadStats() as stats:
        np.testing.assert_allclose(view.mean(skipna=True).read(), np.nanmean(want))
    assert stats.chunks_decoded <= 2 * (rounds + 1)
    assert view.explain()["chunks_touched"] == 2
    assert view.split(2) == ((16,), (64,) if axis is None else (32, 32), (width,))
    if axis == 0:
        (tmp_path / "c/0/1/0").write_bytes(b"not needed")
    np.testing.assert_array_equal(view[:, :32].read(), want[:, :32])


def test_groups_that_are_reduced_a_few_at_a_time_have_the_same_bits(tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 256, 256)).astype("f4")
    view = ixform.create(tmp_path, values.shape, "f4", (4, 256, 256), sync=False)
    view.write(values)
    spread = view.groupby(np.arange(12) % 5).std()[[4, 0, 1, 3]]
    ((_, limited),) = spread.blocks(memory=16 << 20)
    assert limited.tobytes() == spread.read().tobytes()
    ixform.copy(spread, tmp_path.with_name(tmp_path.name + "_copy"), memory=8 << 20, sync=False)
    copied = ixform.open(tmp_path.with_name(tmp_path.name + "_copy"))
    assert copied.read().tobytes() == limited.tobytes()


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer has memory of its own")
@pytest.mark.parametrize("step", ["v.groupby(np.arange(64) // 2).std()", "v.windows(8, 0).max(-1)"])
def test_a_copy_of_a_reduction_stays_near_its_memory(tmp_path, step):
    ixform.create(tmp_path / "a", (64, 256, 512), "f4", (4, 256, 256), sync=False).write(1)
    command = [sys.executable, "-c", PEAK.format(step), tmp_path / "a", tmp_path / "b"]
    assert int(subprocess.check_output(command)) < 64


def test_blocks_of_text_are_small_where_no_sample_is(tmp_path):
    view = ixform.create(tmp_path, 4000, "string", 10, sync=False)
    view[200:1200] = "x" * 2000
    sizes = [sum(map(len, values)) for _, values in view.blocks(memory=1 << 20)]
    assert sum(sizes) == 2_000_000 and max(sizes) <= 1 << 20
    assert len(list(ixform.from_array(counting(100).astype("T")).blocks())) == 1
