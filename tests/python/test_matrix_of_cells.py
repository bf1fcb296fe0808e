"""The matrix of test_matrix.py for sparse views, which have operations and steps of their own."""

import itertools
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import ixform

pytestmark = pytest.mark.filterwarnings("ignore")

GENES = [f"g{i}" for i in range(12)]
CELLS = anndata.AnnData(
    scipy.sparse.random_array((30, 12), density=0.3, format="csr", dtype="f4", rng=0),
    pd.DataFrame({"kind": pd.Categorical(list("abc") * 10)}, [f"c{i}" for i in range(30)]),
    pd.DataFrame(index=GENES),
)


def in_h5ad(folder, cells=CELLS, name="a.h5ad"):
    cells.copy().write_h5ad(folder / name, compression="gzip")
    return folder / name


def in_zarr(folder):
    CELLS.write_zarr(folder / "a.zarr")
    return folder / "a.zarr"


PLACES = {
    "h5ad": lambda folder, url: in_h5ad(folder),
    "zarr": lambda folder, url: in_zarr(folder),
    "h5ad over http": lambda folder, url: f"{url}/{in_h5ad(folder).name}",
    "zarr over http": lambda folder, url: f"{url}/{in_zarr(folder).name}",
    "files with other orders of genes": lambda folder, url: [
        in_h5ad(folder, CELLS[:11]),
        in_h5ad(folder, CELLS[11:, ::-1], "b.h5ad"),
    ],
}

STEPS = {
    "whole": np.s_[:],
    "steps": np.s_[25:2:-3],
    "list": [29, 0, 11, 10, 0],
    "mask": np.arange(30) % 4 != 0,
    "columns": np.s_[:, 2:9],
    "names": np.s_[5:20, ["g7", "g1"]],
}


def by_copy(version):
    def copy(cells, folder, context):
        ixform.copy(cells, folder / "copy", zarr_format=version, sync=False)
        return ixform.open_csr(folder / "copy")

    return copy


def by_saving(cells, folder, context):
    cells.save(folder / "a.ixform.json")
    return ixform.open(folder / "a.ixform.json", context=context)


OPERATIONS = {
    "read": lambda cells, folder, context: cells,
    "pickle": lambda cells, folder, context: pickle.loads(pickle.dumps(cells)),
    "copy to v2": by_copy(2),
    "copy to v3": by_copy(3),
    "save": by_saving,
}


@pytest.mark.parametrize("place", PLACES)
def test_reading(place, tmp_path, http):
    stored = ixform.open_csr(PLACES[place](tmp_path, http.url))
    context = ixform.Context(trusted=[tmp_path, http.url])
    for (step, key), (name, operate) in itertools.product(STEPS.items(), OPERATIONS.items()):
        cell = f"{step} by {name}"
        (tmp_path / cell).mkdir()
        cells, expected = operate(stored[key], tmp_path / cell, context), CELLS[key]
        parts = list(ixform.prefetch([cells[:2], cells[2:]]))
        for found in cells.read(), scipy.sparse.vstack(parts):
            np.testing.assert_array_equal(found.toarray(), expected.X.toarray(), cell)
        assert cells.obs("kind").read().tolist() == expected.obs["kind"].tolist(), cell
