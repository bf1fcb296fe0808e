"""Rows of sparse matrices, as AnnData stores them, are the rows that SciPy selects."""

import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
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
    for key in (60, np.s_[:, 25], [[0, 1]], None, np.s_[0, 0, 0], np.s_[:, [[0]]]):
        with pytest.raises(IndexError):
            ixform.open_csr(good)[key]


def test_prefetch_takes_rows_as_items(tmp_path):
    view = ixform.open_csr(write_zarr(tmp_path, MATRIX))
    batches = ixform.prefetch({"rows": view[key]} for key in KEYS)
    for batch, key in zip(batches, KEYS, strict=True):
        assert_same_rows(batch["rows"], MATRIX[key])


def make_cells(seed, genes, dtype="f4", rows=12):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, (rows, len(genes))) * (rng.random((rows, len(genes))) < 0.5)
    kinds = list(rng.permutation(["B", "T", "NK", "é"])[:3])
    obs = {
        "kind": pd.Categorical.from_codes(rng.integers(-1, 3, rows), kinds),
        "batch": pd.Categorical(rng.integers(seed, seed + 2, rows)),
        "depth": rng.integers(0, 99, rows).astype(dtype),
        "age": pd.array([None, *range(1, rows)], "Int32"),
        # AnnData makes text categorical only if some of it repeats.
        "donor": [f"d{i % (rows if seed % 2 else 2)}" for i in range(rows)],
        f"only{seed}": np.arange(rows),
    }
    var = {"symbol": [gene.lower() for gene in genes], "mean": rng.random(len(genes))}
    return anndata.AnnData(
        scipy.sparse.csr_matrix(counts.astype(dtype)),
        pd.DataFrame(obs, [f"{seed}-{i}" for i in range(rows)]),
        pd.DataFrame(var, list(genes)),
    )


@pytest.fixture
def atlas(tmp_path):
    """Files with their genes in different orders, and what AnnData makes of them."""
    files = [make_cells(1, "ABCDE"), make_cells(2, "EDABC", "i2"), make_cells(10, "ABCDE", "f8")]
    files[0].write_h5ad(tmp_path / "part1.h5ad")
    files[1].write_zarr(tmp_path / "part2.zarr")
    files[2].write_h5ad(tmp_path / "part10.h5ad", compression="gzip")
    return ixform.open_csr(tmp_path / "part*"), anndata.concat(files, join="outer")[
        :, list("ABCDE")
    ]


def assert_same_cells(view, expected):
    found = view.read()
    found.check_format()
    np.testing.assert_array_equal(found.toarray(), expected.X.toarray())
    assert view.column_names() == list(expected.var_names)
    assert view.obs().read().tolist() == list(expected.obs_names)
    for name in ("kind", "donor"):
        assert (
            view.obs(name).read().tolist() == expected.obs[name].astype(object).fillna("").tolist()
        )
    for name in ("batch", "depth", "age", "only2"):
        values = expected.obs[name].astype("Float64").to_numpy(float, na_value=np.nan)
        np.testing.assert_array_equal(view.obs(name).read(), values)


SELECTIONS = [
    np.s_[:, :],
    np.s_[[30, 2, 13, 14], ["E", "A"]],
    np.s_[::-5, 1:4],
    np.s_[np.arange(36) % 2 == 0, np.array([True, False, False, True, True])],
    np.s_[10:20, pd.Index(["C"])],
]


@pytest.mark.parametrize("key", SELECTIONS)
def test_joined_files_select_pickle_save_and_prefetch_as_anndata_does(atlas, key, tmp_path):
    cells, expected = atlas
    assert cells.dtype == np.float64
    assert_same_cells(cells[key], expected[key])
    assert_same_cells(pickle.loads(pickle.dumps(cells[key])), expected[key])
    cells[key].save(tmp_path / "a.ixform.json")
    assert_same_cells(ixform.open(tmp_path / "a.ixform.json"), expected[key])
    kinds = pickle.loads(pickle.dumps(cells[key].obs("kind")))
    ((matrix, labels),) = ixform.prefetch([(cells[key], kinds)])
    assert_same_rows(matrix, cells[key].read())
    assert labels.tolist() == cells[key].obs("kind").read().tolist()


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("key", [*SELECTIONS[:2], np.s_[:12, :], np.s_[5:5, 1:]])
def test_anndata_reads_a_copy(atlas, key, zarr_format, tmp_path):
    cells, expected = atlas
    copied = ixform.copy(cells[key], tmp_path / "out", zarr_format=zarr_format, sync=False)
    assert_same_cells(copied, expected[key])
    read = anndata.read_zarr(tmp_path / "out")
    assert_same_cells(copied, read)
    assert list(read.var) == ["symbol"] and read.obs["kind"].dtype == "category"
    assert read.obs["kind"].isna().tolist() == expected[key].obs["kind"].isna().tolist()


def test_concat_joins_selections_by_their_genes(atlas):
    cells, expected = atlas
    joined = ixform.concat([cells[20:, ["B", "A"]], cells[[3, 1], :2]])
    assert_same_cells(joined, expected[[*range(20, 36), 3, 1], ["B", "A"]])
    assert joined.__dask_tokenize__() != joined[:, ::-1].__dask_tokenize__()


def test_a_matrix_reads_though_the_file_around_it_does_not(tmp_path):
    cells = make_cells(1, "ABC")
    cells.write_zarr(tmp_path / "a")
    for metadata in (tmp_path / "a").glob("*z*"):
        metadata.write_text("damaged")
    view = ixform.open_csr(tmp_path / "a" / "X")
    assert_same_rows(view.read(), cells.X)
    with pytest.raises((OSError, ValueError), match="looking for the columns' names"):
        ixform.concat([view, view])


def test_integers_that_may_be_missing_are_never_rounded(tmp_path):
    cells = make_cells(1, "AB", rows=3)
    cells.obs["id"] = pd.array([2**53 + 1, None, 5], "Int64")
    cells.write_h5ad(tmp_path / "a.h5ad")
    view = ixform.open_csr(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="float64 would round"):
        view.obs("id")
    assert view.to_group()["obs/id/values"][0].read() == 2**53 + 1
    np.testing.assert_array_equal(view[1:].obs("id").read(), [np.nan, 5])


def test_codes_count_in_the_categories_of_all_files(atlas):
    cells, expected = atlas
    codes = cells[::-1].obs("kind", codes=True)
    found = pd.Categorical.from_codes(codes.read(), codes.attributes["categories"])
    assert found.astype(object).tolist() == expected.obs["kind"].astype(object).tolist()[::-1]
    for wrong in (lambda: cells.obs("none"), lambda: cells[:, ["A", "none"]]):
        with pytest.raises(KeyError, match="none"):
            wrong()


@pytest.mark.parametrize("join", ["inner", "outer"])
def test_other_sets_of_genes_join_only_as_asked(tmp_path, join):
    files = [make_cells(1, "ABC"), make_cells(2, "DCB")]
    paths = [tmp_path / "a.h5ad", tmp_path / "b.h5ad"]
    for cells, path in zip(files, paths, strict=True):
        cells.write_h5ad(path)
    with pytest.raises(ValueError, match=r'b\.h5ad has the column "D", but .*a\.h5ad does not'):
        ixform.open_csr(paths)
    view = ixform.open_csr(paths, join=join)
    assert_same_cells(view, anndata.concat(files, join="outer")[:, view.column_names()])
    assert view.column_names() == list("BC" if join == "inner" else "ABCD")


def test_a_matrix_that_is_named_by_its_path_is_matched_by_its_own_genes(tmp_path):
    for name, genes in (("a.h5ad", "AB"), ("b.h5ad", "BA")):
        row = scipy.sparse.csr_matrix([[{"A": 1.0, "B": 2.0}[gene] for gene in genes]])
        cells = anndata.AnnData(row, var=pd.DataFrame(index=list(genes)), layers={"counts": row})
        cells.raw = cells[:, ::-1].copy()
        cells.write_h5ad(tmp_path / name)
    for inner in ("X", "layers/counts", "raw/X"):
        groups = [ixform.open(tmp_path / name)[inner] for name in ("a.h5ad", "b.h5ad")]
        for source in (tmp_path / "*.h5ad" / inner, groups):
            assert ixform.open_csr(source)[:, ["A", "B"]].read().toarray().tolist() == [[1, 2]] * 2


@pytest.mark.parametrize("version", ["0.6", "0.7"])
def test_the_tables_of_old_files(tmp_path, version):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        matrix = file.create_group("X")
        matrix.update(indptr=[0, 1, 2], indices=[1, 0], data=[5.0, 6.0])
        matrix.attrs.update(h5sparse_format="csr", h5sparse_shape=[2, 2])
        if version == "0.6":
            file["obs"] = np.array([(b"x", 1), (b"yy", 0)], [("index", "S2"), ("kind", "i1")])
            file["var"] = np.array([(b"A",), (b"BB",)], [("index", "S2")])
            file["uns/kind_categories"] = np.array([b"B", b"NK"])
        else:
            file.update({"obs/_index": ["x", "yy"], "obs/kind": [1, 0], "var/_index": ["A", "BB"]})
            file["obs/__categories/kind"] = ["B", "NK"]
            file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
            file["obs"].attrs.update({"_index": "_index", "column-order": ["kind"]})
            file["var"].attrs.update({"_index": "_index", "column-order": []})
    cells = ixform.open_csr(tmp_path / "old.h5ad")
    assert cells[:, "BB"].read().toarray().tolist() == [[5], [0]]
    assert cells.obs("kind").read().tolist() == ["NK", "B"]
    assert cells.obs().read().tolist() == ["x", "yy"]


def test_a_copy_overwrites_an_earlier_one_but_not_its_own_source(tmp_path):
    cells = make_cells(2, "ABCDE")
    cells.write_zarr(tmp_path / "first")
    view, path = ixform.open_csr(tmp_path / "first"), tmp_path / "second"
    copied = ixform.copy(view, path, sync=False)
    with pytest.raises(ValueError, match="copy to another place"):
        ixform.copy(copied[::-2], path, overwrite=True, sync=False)
    assert_same_cells(ixform.open_csr(path), cells)
    assert_same_cells(ixform.copy(view[::-2], path, overwrite=True, sync=False), cells[::-2])


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_views_fail_once_their_genes_or_categories_are_in_another_order(tmp_path, name):
    path = tmp_path / name

    def write(cells):
        (cells.write_h5ad if name.endswith("h5ad") else cells.write_zarr)(path)

    write(cells := make_cells(2, "ABCDE"))
    view = ixform.open_csr(path)
    views = [view[:, ["B"]], ixform.concat([view, view]), view.obs("kind")]
    views.append(view.obs("kind", codes=True))
    for i, each in enumerate(list(views)):
        each.save(tmp_path / f"{i}.ixform.json")
    pickled = pickle.dumps(views)

    def all_views():
        saved = [ixform.open(tmp_path / f"{i}.ixform.json") for i in range(len(views))]
        return [*views, *saved, *pickle.loads(pickled)]

    cells.X.data += 1
    write(cells)
    for genes in all_views()[:: len(views)]:
        assert_same_rows(genes.read(), cells.X[:, [1]])
    cells = cells[:, ::-1].copy()
    cells.obs["kind"] = cells.obs["kind"].cat.reorder_categories(
        cells.obs["kind"].cat.categories[::-1]
    )
    write(cells)
    for stale in all_views():
        with pytest.raises(OSError, match="has other names, or another order"):
            stale.read()


def test_a_copy_leaves_nothing_that_describes_other_cells(tmp_path):
    cells = make_cells(2, "ABCDE")
    cells.write_h5ad(tmp_path / "a.h5ad")
    view = ixform.open_csr(tmp_path / "a.h5ad")
    ixform.copy(view, tmp_path / "out", sync=False)
    ixform.open(tmp_path / "out", "r+").create_group("obsm").create_array("X_pca", (12, 2), "f4")
    with pytest.raises(FileExistsError, match="obsm/X_pca would not be replaced"):
        ixform.copy(view[::-1], tmp_path / "out", overwrite=True, sync=False)
    assert_same_cells(ixform.open_csr(tmp_path / "out"), cells)
