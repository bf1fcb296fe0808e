"""Dask runs the blocks of a split."""

import dask.array as da
import distributed
import numpy as np
import pytest

import ixform
from chains import assert_same, counting

VALUES = counting((100, 60))


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    options |= {"dashboard_address": None, "worker_dashboard_address": None}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(**options) as workers, distributed.Client(workers) as client:
        yield client


@pytest.mark.parametrize(
    "key",
    [np.s_[3:97:3, ::-1], np.s_[[0, 1, 1, 8, 9, 30, 31, 77], 5:], np.s_[[50, 2, 90, 3, 51], :]],
    ids=["strided", "sorted", "unsorted"],
)
def test_two_workers_fetch_no_chunk_twice(tmp_path, http, cluster, key):
    ixform.create(tmp_path / "a", (100, 60), "i4", (7, 11), sync=False).write(VALUES)
    view = ixform.open(f"{http.url}/a")[key]
    array = view.to_dask(8)
    assert array.npartitions >= 4
    assert_same(array.compute(scheduler=cluster), VALUES[key])
    fetched = http.keys("/c/")
    assert len(fetched) == len(set(fetched)) == view.explain()["chunks_touched"]


def test_blocks_for_writing_share_no_shard(tmp_path):
    view = ixform.create(tmp_path, (100, 60), "i4", (5, 60), (20, 60), sync=False)[10:]
    assert view.split(90) == ((5,) * 18, (60,))
    assert view.split(90, for_writing=True) == ((10, 20, 20, 20, 20), (60,))
    source = ixform.from_array(VALUES[10:]).to_dask().rechunk(view.split(3, for_writing=True))
    source.store(view, lock=False, scheduler="threads")
    assert_same(view.read(), VALUES[10:])


@pytest.mark.parametrize("key", [np.s_[:0], np.s_[3, 4], np.s_[None, 2]], ids=str)
def test_small_views_convert_too(key):
    array = ixform.from_array(VALUES)[key].to_dask()
    assert_same(np.asarray(array.compute(scheduler="sync")), np.asarray(VALUES[key]))


def test_expressions_and_reductions_run_on_a_cluster(tmp_path, cluster):
    ixform.create(tmp_path, (100, 60), "i4", (7, 11), labels=["t", "x"], sync=False).write(VALUES)
    t = ixform.open(tmp_path)
    month = np.arange(100) % 12
    for view in np.sqrt(t * 2.0).std("t"), t - t.groupby(month, "t").mean()[month], (t > 9).sum():
        array = view.to_dask(4)
        assert array.npartitions > 1 or not view.ndim
        assert_same(np.asarray(array.compute(scheduler=cluster)), view.read())
    assert t.mean("t").to_dask(4).name != t.mean("t", skipna=True).std().to_dask(4).name


@pytest.mark.parametrize("convert", [lambda v: v.to_dask(4), da.from_array, da.asanyarray])
def test_blocks_are_values_and_not_live_views(tmp_path, convert):
    values = counting((4, 4))
    view = ixform.create(tmp_path, (4, 4), "i4", (2, 2), labels=["y", "x"], sync=False)
    view.write(values)
    array = convert(view)
    assert_same((array - array.T).compute(), values - values.T)
    assert_same((array * array[:, 0] + view).compute(), values * values[:, 0] + values)
    assert_same((view + array).mean(0).compute(), 2 * values.mean(0))
    assert_same(np.concatenate([view, array]).compute(), np.concatenate([values, values]))
    assert type(convert(view.mean(0)).compute()) is np.ndarray

    def blank(block):
        block[...] = 0
        return block

    array.map_blocks(blank, dtype="i4").compute()
    assert_same(view.read(), values)
    held = array.persist(scheduler="sync")  # On a cluster it would return before it had read.
    view.write(-1)
    assert_same(held.compute(), values)
