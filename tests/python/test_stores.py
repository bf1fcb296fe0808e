"""One conformance test for every store, and what can go wrong on a network."""

import pickle
import random
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import ixform
from chains import assert_same, counting, random_chain
from servers import FileServer

SHAPE = (30, 400)
VALUES = counting(SHAPE)
VALUES[20:] = -1
LAYOUTS = {
    "raw": {"chunks": (10, 300), "compressors": None},
    "zstd": {"chunks": (4, 150)},
    "a b%#?+é": {"chunks": (5, 100), "shards": (10, 400)},
}


@pytest.fixture
def folder(tmp_path):
    group = zarr.create_group(tmp_path / "data", attributes={"title": "test"})
    for name, layout in LAYOUTS.items():
        group.create_array(name, data=VALUES, fill_value=-1, **layout)
    group.create_group("below").create_array("leaf", data=np.ones(2))
    zarr.consolidate_metadata(tmp_path / "data")
    return tmp_path / "data"


def packed(folder, method):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", method) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return archive.filename


@pytest.fixture(
    params=["directory", "zip", "deflated zip", "zipped folder", "http", "http without ranges",
            "http without tags", "s3", "anonymous s3"]
)  # fmt: skip
def location(request, folder, monkeypatch):
    kind = request.param
    if kind.startswith("http"):
        server = request.getfixturevalue("http")
        server.heeds_ranges, server.sends_tags = "ranges" not in kind, "tags" not in kind
        return f"{server.url}/data"
    if kind.endswith("s3"):
        prefix = f"{'private' if kind == 's3' else 'public'}/{folder.parent.name}"
        request.getfixturevalue("s3").upload(folder, prefix)
        if kind != "s3":
            monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        return f"s3://{prefix}"
    if kind == "zipped folder":
        return shutil.make_archive(folder, "zip", folder.parent, "data")
    if kind == "directory":
        return folder
    return packed(folder, zipfile.ZIP_STORED if kind == "zip" else zipfile.ZIP_DEFLATED)


def test_every_store_gives_the_same_answers(location):
    group = ixform.open(location)
    assert (list(group), group.attributes) == (sorted([*LAYOUTS, "below"]), {"title": "test"})
    assert list(group["below"]) == ["leaf"] and "missing" not in group
    for name in LAYOUTS:
        whole = group[name]
        assert_same(pickle.loads(pickle.dumps(whole)).read(), VALUES)
        for seed in range(25):
            view, expected = random_chain(random.Random(seed), whole, VALUES)
            assert_same(view.read(), expected)


def answer_chunks(server, *reply, times=10**6, **options):
    def intercept(handler):
        if "/c/" not in handler.key or len(server.keys(handler.key)) > times:
            return False
        handler.reply(*reply, **options)
        return True

    server.intercept = intercept


@pytest.mark.parametrize(
    ("reply", "length", "cause", "attempts"),
    [((403,), None, "403", 1), ((500,), None, "500", 6), ((200, b"ab"), 50, "partial", 6)],
)
def test_only_not_found_means_absent(folder, http, reply, length, cause, attempts):
    answer_chunks(http, *reply, length=length)
    with pytest.raises(OSError, match=f"zstd/c/0/0: .*{cause}"):
        ixform.open(f"{http.url}/data/zstd")[0, 0].read()
    assert len(http.keys("/c/")) == attempts


def test_v2_opens_where_missing_keys_are_forbidden(tmp_path, http):
    zarr.create_array(tmp_path / "a", data=VALUES, zarr_format=2)
    (tmp_path / "a/.zattrs").write_text("[]")
    http.intercept = lambda h: not (tmp_path / h.key).exists() and not h.reply(403)
    assert_same(ixform.open(f"{http.url}/a").read(), VALUES)
    with pytest.raises(PermissionError, match="403"):
        ixform.open(f"{http.url}/b")


def test_a_passing_failure_is_retried(folder, http):
    answer_chunks(http, 503, times=2)
    assert_same(ixform.open(f"{http.url}/data/zstd").read(), VALUES)


def test_a_silent_server_times_out(folder, http):
    view = ixform.open(f"{http.url}/data/zstd", context=ixform.Context(timeout=1))
    done = threading.Event()
    http.intercept = lambda handler: done.wait(30)
    with pytest.raises(TimeoutError):
        view[0, 0].read()
    done.set()


@pytest.mark.parametrize("sends_tags", [True, False])
def test_a_shard_that_changes_after_its_index_is_read_again(tmp_path, http, sends_tags):
    stored = ixform.create(tmp_path / "a", 8, "i4", 4, 8, codecs=[])
    stored[:4] = 1
    http.sends_tags = sends_tags

    def intercept(handler):
        if len(http.keys("/c/")) == 2:
            stored[...] = [0] * 4 + [2] * 4

    http.intercept = intercept
    assert ixform.open(f"{http.url}/a").read().tolist() == [0] * 4 + [2] * 4


def test_many_requests_are_in_flight_on_reused_connections(tmp_path, http):
    ixform.create(tmp_path / "a", 256, "i4", 1, fill_value=-1, sync=False).write(range(256))
    view = ixform.open(f"{http.url}/a")
    together = threading.Barrier(32, timeout=20)

    def intercept(handler):
        if handler.key in first:
            together.wait()

    first = {f"a/c/{i}" for i in range(0, 64, 2)}
    http.intercept = intercept
    assert_same(view[:64].read(), counting(64))
    first = ()
    assert_same(view.read(), counting(256))
    assert not together.broken
    assert len({address for *_, address in http.requests}) <= 2 * 64


def test_nearby_ranges_of_a_shard_share_a_request(tmp_path, http):
    ixform.create(tmp_path / "a", 10_000, "i4", 100, 10_000).write(range(10_000))
    assert_same(ixform.open(f"{http.url}/a")[::300].read(), counting(10_000)[::300])
    assert len(http.keys("/c/")) == 2


def test_credentials_reach_no_message_pickle_or_other_server(folder, http):
    url = http.url.replace("://", "://user:secret@") + "/data/zstd?token=secret"
    view = ixform.open(url)
    _, path, headers, _ = http.requests[0]
    assert path.endswith("?token=secret") and "Authorization" in headers
    assert b"secret" not in pickle.dumps(view) and "secret" not in repr(view)
    with FileServer(folder.parent) as other:
        http.intercept = lambda h: h.reply(302, b"", {"Location": f"{other.url}/{h.key}"}) or True
        assert_same(view.read(), VALUES)
    assert not any(
        "Authorization" in headers or "secret" in path for _, path, headers, _ in other.requests
    )
    answer_chunks(http, 403)
    with pytest.raises(PermissionError) as error:
        view.read()
    assert "secret" not in str(error.value)


def test_http_and_zip_are_read_only(folder, http):
    for location in f"{http.url}/data", packed(folder, zipfile.ZIP_STORED):
        with pytest.raises(OSError, match="read-only"):
            ixform.open(f"{location}/zstd", "r+")[0] = 1


def test_s3_writers_of_one_shard_lose_nothing(s3):
    ixform.create("s3://private/shared", 16, "i4", 2, 16)

    def write(i):
        ixform.open("s3://private/shared", "r+")[2 * i : 2 * i + 2] = i + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    view = ixform.open("s3://private/shared", "r+")
    assert_same(view.read(), counting(16) // 2 + 1)
    with pytest.raises(FileExistsError):
        ixform.create("s3://private/shared", 16, "i4")
    view[:8], view[8:] = 0, 0
    assert not view.read().any()


def test_s3_lists_more_than_one_page(s3):
    view = ixform.create("s3://private/long", 1100, "u1", 1, zarr_format=2, codecs=[])
    view.write(1)
    assert view.resize(1).resize(1100).read().sum() == 1


def test_s3_refusals_are_errors_without_credentials(s3, monkeypatch):
    ixform.create("s3://private/guarded", 4, "i4")
    with pytest.raises(FileNotFoundError, match="private/missing: no Zarr"):
        ixform.open("s3://private/missing")
    with pytest.raises(FileNotFoundError, match="NoSuchBucket"):
        ixform.open("s3://missing/a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(PermissionError, match="SignatureDoesNotMatch") as error:
        ixform.open("s3://private/guarded")
    assert "wrong-secret" not in str(error.value) and s3.KEY not in str(error.value)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(PermissionError, match="403"):
        ixform.open("s3://private/guarded")
