"""TLS, the network's options, zip files of real writers, Kerchunk, and S3 against a real server."""

import json
import os
import pickle
import ssl
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from kerchunk.hdf import SingleHdf5ToZarr

import ixform
from chains import assert_same, counting
from servers import FileServer

VALUES = counting((6, 50))


@pytest.fixture
def array(tmp_path):
    zarr.create_array(tmp_path / "a", data=VALUES, chunks=(2, 50))
    return tmp_path / "a"


def test_tls_needs_a_trusted_certificate_for_the_host(array, tmp_path, http, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = FileServer(tmp_path)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    url = server.url.replace("http:", "https:")
    with server:
        with pytest.raises(OSError, match="certificate"):
            ixform.open(f"{url}/a")
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        assert_same(ixform.open(f"{url}/a").read(), VALUES)
        with pytest.raises(OSError, match="certificate"):
            ixform.open(f"{url.replace('127.0.0.1', 'localhost')}/a")
        server.intercept = lambda h: not h.reply(302, b"", {"Location": f"{http.url}/{h.key}"})
        with pytest.raises(OSError, match="away from HTTPS"):
            ixform.open(f"{url}/a")
    assert not http.requests


def test_headers_reach_the_server_but_no_pickle_or_text(array, http):
    context = ixform.Context(headers={"X-Key": "secret"})
    saved = pickle.dumps(ixform.open(f"{http.url}/a", context=context))
    assert_same(pickle.loads(saved).read(), VALUES)
    assert {headers["X-Key"] for _, _, headers, _ in http.requests} == {"secret"}
    assert b"secret" not in saved and "secret" not in repr(context)
    load = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    elsewhere = subprocess.run([sys.executable, "-c", load], input=saved, capture_output=True)
    assert b"make a Context with the same headers" in elsewhere.stderr


@pytest.mark.parametrize("spelling", ["http://me:hush@{}", "http://{}?signature=hush"])
def test_a_secret_in_a_url_reaches_nothing_that_is_shown_or_kept(array, tmp_path, http, spelling):
    np.save(tmp_path / "b.npy", VALUES)
    (tmp_path / "damaged.nc").write_bytes(b"CDF\1")

    def url(name):
        return spelling.format(f"{http.url.removeprefix('http://')}/{name}")

    shown = []
    for view in (ixform.open(url("a")), ixform.open(url("b.npy")).mean(0)):
        shown += [view, view._repr_html_(), view.attributes, view.location, view.explain()]
        shown += [view.__dask_tokenize__(), pickle.dumps(view)]
    for name in ("absent", "damaged.nc", "b.npy/member"):
        with pytest.raises((OSError, ValueError), match=name.split("/")[0]) as caught:
            ixform.open(url(name))
        shown.append(caught.value)
    assert "hush" not in repr(shown)


def test_forbidden_chunks_are_absent_if_asked(array, tmp_path, http):
    (array / "c/0/0").unlink()
    http.intercept = lambda h: not (tmp_path / h.key).exists() and not h.reply(403)
    view = ixform.open(f"{http.url}/a", context=ixform.Context(forbidden_is_absent=True))
    assert_same(pickle.loads(pickle.dumps(view))[1:3, 0].read(), np.array([0, 100], "i4"))


def test_a_query_keeps_arrays_apart_in_the_cache(tmp_path, http):
    for version in 1, 2:
        ixform.create(tmp_path / f"v{version}", 4, "i4").write(version)

    def choose(handler):
        handler.key = handler.key.replace("a/", f"v{handler.path[-1]}/", 1)

    http.intercept = choose
    context = ixform.Context(cache_bytes=1 << 20)
    views = [ixform.open(f"{http.url}/a?v={version}", context=context) for version in (1, 2)]
    assert [view[0].read() for view in views] == [1, 2]


def test_a_pickle_without_its_query_does_not_read_another_array(array, http):
    saved = pickle.dumps(ixform.open(f"{http.url}/a?v=2"))
    with pytest.raises(ValueError, match="another query"):
        pickle.loads(saved).read()


def test_few_connections_stay_open(tmp_path):
    ixform.create(tmp_path / "a", 200, "i4", 1, sync=False).write(1)
    count = "import ixform, os, sys\nfor url in sys.argv[1:]: ixform.open(url).read()\n"
    count += "print(sum('socket' in os.path.realpath(f) for f in os.scandir('/proc/self/fd')))"
    with FileServer(tmp_path) as a, FileServer(tmp_path) as b, FileServer(tmp_path) as c:
        urls = [f"{server.url}/a" for server in (a, b, c)]
        assert 0 < int(subprocess.check_output([sys.executable, "-c", count, *urls])) <= 64


def test_a_long_range_comes_over_several_connections(tmp_path, http):
    values = np.arange(5 << 20, dtype="i4")
    ixform.create(tmp_path / "a", values.shape, "i4", values.shape, codecs=[]).write(values)
    assert_same(ixform.open(f"{http.url}/a")[1:].read(), values[1:])
    assert len(http.keys("/c/")) > 1
    assert sum(http.bytes_sent) < values.nbytes + 4096


def pack(folder, method, name="a", **options):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", method) as archive:
        for path in filter(os.path.isfile, folder.rglob("*")):
            with archive.open(f"{name}/{path.relative_to(folder)}", "w", **options) as entry:
                entry.write(path.read_bytes())
    return folder.with_suffix(".zip")


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
@pytest.mark.parametrize("is_zip64", [False, True])
def test_zip_files_read_the_same_from_a_disk_and_a_server(
    array, http, method, is_zip64, monkeypatch
):
    if is_zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    path = pack(array, getattr(zipfile, f"ZIP_{method}"), "é b", force_zip64=is_zip64)
    assert (b"PK\6\6" in path.read_bytes()) == is_zip64
    for location in f"{path}/é b", f"{http.url}/a.zip/%C3%A9%20b":
        view = pickle.loads(pickle.dumps(ixform.open(location)))
        assert_same(view[1::2, 3:].read(), VALUES[1::2, 3:])


def test_zip_names_may_be_in_the_old_encoding(array):
    path = pack(array, zipfile.ZIP_STORED, "caf#")
    path.write_bytes(path.read_bytes().replace(b"caf#", "café".encode("cp437")))
    assert_same(ixform.open(f"{path}/café").read(), VALUES)


def test_the_views_of_a_zip_hold_no_descriptor(array):
    path = pack(array, zipfile.ZIP_STORED)

    def descriptors():
        return sum(os.path.realpath(f) == str(path) for f in os.scandir("/proc/self/fd"))

    views = [ixform.open(f"{path}/a") for _ in range(5)]
    assert descriptors() == 0 < views[0].read().size
    assert descriptors() == 0


@pytest.fixture
def references(tmp_path):
    """Saves what Kerchunk makes of an HDF5 file, which it is told lies at `url`."""
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("t", data=VALUES, chunks=(2, 50), compression="gzip", shuffle=True)
        file["small"] = [1, 2]

    def save(url, path):
        with (tmp_path / "run.h5").open("rb") as file:
            made = SingleHdf5ToZarr(file, url, inline_threshold=20).translate()
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(made))
        return path

    return save


def test_kerchunks_references_read_from_a_disk_and_a_server(references, tmp_path, http):
    local = references(str(tmp_path / "run.h5"), tmp_path / "local.json")
    references(f"{http.url}/run.h5", tmp_path / "remote.json")
    for location in local, f"{http.url}/remote.json":
        group = ixform.open(location)
        assert list(group) == ["small", "t"] and group["small"].read().tolist() == [1, 2]
        assert_same(pickle.loads(pickle.dumps(group["t"]))[2:4].read(), VALUES[2:4])
    assert len(http.keys("run.h5")) == 1


def test_references_leave_their_folder_only_for_trusted_places(references, tmp_path, http):
    for url, place in (str(tmp_path / "run.h5"), tmp_path), (f"{http.url}/run.h5", http.url):
        location = references(url, tmp_path / "below/refs.json") / "t"
        with pytest.raises(PermissionError, match="not trusted"):
            ixform.open(location).read()
        assert not http.requests
        view = ixform.open(location, context=ixform.Context(trusted=[place]))
        assert_same(pickle.loads(pickle.dumps(view)).read(), VALUES)
    with pytest.raises(TypeError, match="list of places"):
        ixform.Context(trusted=http.url)


def test_s3_takes_a_large_object_in_parts(s3):
    values = np.arange(3 << 20, dtype="i4")
    context = ixform.Context(part_bytes=5 << 20)
    view = ixform.create(
        "s3://private/parts", values.shape, "i4", values.shape, codecs=[], context=context
    )
    view.write(values)
    view[5] = values[5] = -1
    assert_same(ixform.open("s3://private/parts").read(), values)


def test_s3_is_signed_with_a_profile(s3, array, tmp_path, monkeypatch):
    s3.upload(array, "private/profiled")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    keys = tmp_path / "credentials"
    keys.write_text(f"[work]\naws_access_key_id={s3.KEY}\naws_secret_access_key={s3.SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    with pytest.raises(PermissionError):
        ixform.open("s3://private/profiled")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert_same(ixform.open("s3://private/profiled").read(), VALUES)


@pytest.mark.parametrize("spelling", ["./x/kept", "x/./kept", "x//kept"])
def test_s3_is_not_overwritten_under_another_spelling(s3, spelling):
    ixform.create("s3://private/x/kept", 4, "i8", overwrite=True).write(1)
    with pytest.raises(FileExistsError):
        ixform.copy(ixform.from_array(np.full(4, 9)), f"s3://private/{spelling}")
    assert ixform.open("s3://private/x/kept").read().tolist() == [1] * 4
