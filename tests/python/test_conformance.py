"""ndsel's fixtures, and arrays that other implementations wrote, from $IXFORM_FIXTURES."""

import hashlib
import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr

import ixform
from servers import FileServer

FOLDER = os.environ.get("IXFORM_FIXTURES")
pytestmark = pytest.mark.skipif(not FOLDER, reason="IXFORM_FIXTURES is not set")


def load(pattern):
    paths = sorted(Path(FOLDER).glob(pattern)) if FOLDER else []
    return [entry for path in paths for entry in json.loads(path.read_text())]


NDSEL = load("ndsel/*.json")
EXTRA = load("corpus/manifest_extra.json")
CORPUS = load("corpus/manifest*.json")
REFUSED = {"zfpy", "json2", "optional"}


def test_the_fixtures_are_there():
    assert len(NDSEL) >= 54 and len(EXTRA) >= 41


@pytest.mark.parametrize("fixture", NDSEL, ids=lambda fixture: fixture["name"])
def test_ndsel(fixture):
    if "error" in fixture:
        for read in ixform.normalize_ndsel, ixform.IndexTransform.from_json:
            with pytest.raises(ValueError, match=f"^{fixture['error']}: "):
                read(fixture["input"])
        return
    assert ixform.normalize_ndsel(fixture["input"]) == fixture["normalized"]
    assert (
        ixform.normalize_ndsel({"kind": "transform", **fixture["normalized"]})
        == fixture["normalized"]
    )


@pytest.mark.parametrize("entry", EXTRA, ids=lambda entry: entry["path"] + entry.get("dataset", ""))
def test_extra_arrays_match_zarr_python_and_h5py(entry):
    path = Path(FOLDER, "corpus", entry["path"])
    source = f"{path}{entry.get('dataset', '')}"
    if refused := REFUSED.intersection(entry["codecs"]):
        with pytest.raises(ValueError, match=f"(?i){refused.pop()}"):
            ixform.open(source).read()
        return
    values = ixform.open(source).read()
    assert list(values.shape) == ([0] if entry["shape"] is None else entry["shape"])
    if "sha256" in entry:
        assert hashlib.sha256(values.tobytes()).hexdigest() == entry["sha256"]
    if "zarr-python" in entry["oracle"]:
        expected = np.asarray(zarr.open_array(path, mode="r")[...])
    elif "h5py" in entry["oracle"] and entry["shape"] is not None:
        with h5py.File(path) as file:
            expected = file[entry["dataset"]][...]
    else:
        return
    assert (
        values.view(expected.dtype) if expected.dtype.names else values
    ).tolist() == expected.tolist()


@pytest.fixture(scope="module")
def corpus_server():
    with FileServer(Path(FOLDER, "corpus")) as server:
        yield server


@pytest.mark.parametrize(
    "entry",
    [entry for entry in CORPUS if not REFUSED.intersection(entry["codecs"])],
    ids=lambda entry: entry["path"] + entry.get("dataset", ""),
)
def test_the_corpus_reads_the_same_over_http(entry, corpus_server):
    name = entry["path"] + entry.get("dataset", "")
    near, far = ixform.open(corpus_server.root / name), ixform.open(f"{corpus_server.url}/{name}")
    for key in [..., np.s_[..., ::-2]] if near.ndim else [...]:
        np.testing.assert_array_equal(far[key].read(), near[key].read(), strict=True)
