"""A secret in a URL that is not opened as one still reaches no message and no pickle."""

import gc
import pathlib
import pickle

import pytest
from zarr.storage import FsspecStore

import ixform


def test_a_trusted_url_is_pickled_without_its_secrets():
    context = ixform.Context(trusted=["http://me:hush@127.0.0.1/data?key=hush"])
    assert b"hush" not in pickle.dumps(context)
    assert "['http://127.0.0.1/data']" in repr(context)


@pytest.mark.parametrize("call", [ixform.open, ixform.open_dataset, ixform.create_group])
def test_a_mistaken_url_is_refused_and_not_repeated(tmp_path, monkeypatch, http, call):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", http.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    path = pathlib.Path(http.url.replace("//", "//me:hush@") + "/a?key=hush")
    for place in (path, "s3://bucket/a?X-Amz-Signature=hush"):
        with pytest.raises(ValueError, match="URL") as caught:
            call(place, context=ixform.Context())
        assert "hush" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_a_store_whose_url_has_a_password_stays_out_of_pickles(tmp_path, http):
    ixform.create(tmp_path / "a", 2, "i4")[...] = 3
    url = http.url.replace("//", "//me:hush@") + "/a"
    view = ixform.open(FsspecStore.from_url(url, read_only=True))
    pickled = pickle.dumps(view)
    assert b"hush" not in pickled
    assert pickle.loads(pickled).read().tolist() == [3, 3]
    del view
    gc.collect()
    with pytest.raises(ValueError, match="without its store"):
        pickle.loads(pickled)
