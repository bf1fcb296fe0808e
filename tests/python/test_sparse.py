"""Rows of sparse matrices, as AnnData stores them, are the rows that SciPy selects."""

import pickle

import anndata
import numpy as np
import pytest
import scipy.sparse
import zarr

import ixform

pytestmark = pytest.mark.filterwarnings("ignore")

MATRIX = scipy.sparse.random_array((60, 25), density=0.1, format="csr", dtype="f4", rng=0)
KEYS = [
    np.s_[:],
    np.s_[50:3:-7],
    np.s_[5:5],
    [59, 0, 31, 32, 33, 0, -2],
    np.arange(60) % 3 == 0,
    np.s_[10:40, :],
]


def assert_same_rows(found, expected):
    assert isinstance(found, scipy.sparse.csr_array)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    for name in ("indptr", "indices", "data"):
        assert getattr(found, name).tolist() == getattr(expected, name).tolist()


def write_zarr(path, matrix, index_type="i4", **changes):
    attributes = {"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape}
    group = zarr.create_group(path, attributes=attributes)
    arrays = {"indptr": matrix.indptr, "indices": matrix.indices.astype(index_type)}
    for name, values in (arrays | {"data": matrix.data} | changes).items():
        group.create_array(name, data=np.asarray(values), chunks=(16,))
    return path


def test_what_anndata_writes_here_and_on_a_server(tmp_path, http):
    cells = anndata.AnnData(MATRIX)
    cells.write_h5ad(tmp_path / "a.h5ad", compression="gzip")
    cells.write_zarr(tmp_path / "a.zarr")
    names = ["a.h5ad", "a.h5ad/X", "a.zarr", "a.zarr/X"]
    sources = [f"{place}/{name}" for name in names for place in (tmp_path, http.url)]
    for source in [*sources, ixform.open(tmp_path / "a.zarr")["X"]]:
        view = ixform.open_csr(source)
        assert (view.shape, view.dtype, len(view)) == (MATRIX.shape, MATRIX.dtype, 60)
        for key in KEYS:
            assert_same_rows(view[key].read(), MATRIX[key])


def test_files_join_along_the_rows_and_selections_compose_and_pickle(tmp_path):
    cuts = [(0, 20, "i4"), (20, 20, "u2"), (20, 45, "i8"), (45, 60, "u4")]
    paths = [write_zarr(tmp_path / str(i), MATRIX[a:b], t) for i, (a, b, t) in enumerate(cuts)]
    view = ixform.open_csr(paths)
    for key in KEYS:
        assert_same_rows(pickle.loads(pickle.dumps(view[key][::-1])).read(), MATRIX[key][::-1])
    assert_same_rows(view[ixform.ranges([40, 18], [47, 22])].read(), MATRIX[np.r_[40:47, 18:22]])
    assert_same_rows(view[-1].read(), MATRIX[[59]])
    rejoined = ixform.open_csr([view[50:52], view[[3, 1]]])
    assert_same_rows(pickle.loads(pickle.dumps(rejoined)).read(), MATRIX[[50, 51, 3, 1]])


def test_a_read_reaches_only_the_files_that_it_touches(tmp_path):
    paths = [write_zarr(tmp_path / "a", MATRIX[:30]), write_zarr(tmp_path / "b", MATRIX[30:])]
    for chunk in paths[0].glob("*/c/*"):
        chunk.write_bytes(b"damaged")
    assert_same_rows(ixform.open_csr(paths)[[41, 30]].read(), MATRIX[[41, 30]])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"indptr": [0, 2, 1, 3]}, "row 1"),
        ({"indptr": [0, 1, 2, 4]}, "at most 3"),
        ({"indices": [0, 3, 1]}, "3 columns"),
    ],
)
def test_damage_is_an_error(tmp_path, changes, cause):
    view = ixform.open_csr(write_zarr(tmp_path, scipy.sparse.eye_array(3, format="csr"), **changes))
    with pytest.raises(OSError, match=cause):
        view.read()


def test_what_is_not_a_csr_matrix_or_a_list_of_rows_is_refused(tmp_path):
    good = write_zarr(tmp_path / "good", MATRIX)
    for source, cause in [
        (write_zarr(tmp_path / "csc", MATRIX.tocsc()), "csc_matrix"),
        (good / "data", "dense"),
        (write_zarr(tmp_path / "short", MATRIX, indptr=[0, 1]), "shape"),
        ([good, write_zarr(tmp_path / "narrow", MATRIX[:, :5])], "5 columns"),
        ([], "no matrix"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ixform.open_csr(source)
    for key in (60, np.s_[:, 3], [[0, 1]], None):
        with pytest.raises(IndexError):
            ixform.open_csr(good)[key]


def test_prefetch_takes_rows_as_items(tmp_path):
    view = ixform.open_csr(write_zarr(tmp_path, MATRIX))
    batches = ixform.prefetch({"rows": view[key]} for key in KEYS)
    for batch, key in zip(batches, KEYS, strict=True):
        assert_same_rows(batch["rows"], MATRIX[key])
