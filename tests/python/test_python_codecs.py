"""Codecs that the core lacks come from the registries of numcodecs and zarr."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass

import imagecodecs.numcodecs
import imagecodecs.zarr
import numcodecs
import numpy as np
import pytest
import zarr
from zarr.abc.codec import BytesBytesCodec

import ixform
from chains import assert_same

pytestmark = pytest.mark.filterwarnings("ignore")

IMAGE = np.random.default_rng(0).integers(0, 4096, (40, 50)).astype("u2")


class Refusal(Exception):
    pass


class Inverting(numcodecs.abc.Codec):
    codec_id = "test_inverting"

    def __init__(self, fails=None):
        self.fails = fails

    def encode(self, buf):
        if self.fails == "encode":
            raise Refusal("encode")
        return ~np.frombuffer(buf, "u1")

    def decode(self, buf, out=None):
        if self.fails == "decode":
            raise Refusal("decode")
        return ~np.frombuffer(buf, "u1")


@dataclass(frozen=True)
class Reversing(BytesBytesCodec):
    """Has only the coroutines that zarr's interface asks for."""

    is_fixed_size = True

    @classmethod
    def from_dict(cls, data):
        return cls()

    def to_dict(self):
        return {"name": "test_reversing"}

    async def _decode_single(self, chunk, spec):
        return spec.prototype.buffer.from_bytes(chunk.to_bytes()[::-1])

    _encode_single = _decode_single

    def compute_encoded_size(self, size, spec):
        return size


numcodecs.register_codec(Inverting)
zarr.registry.register_codec("test_reversing", Reversing)
imagecodecs.numcodecs.register_codecs(["imagecodecs_jpegxl"], verbose=False)
imagecodecs.zarr.register_codecs(["imagecodecs_jpegxl"], verbose=False)


def codec(name, **options):
    return {"name": name, "configuration": options}


def stored_codecs(path):
    return [entry["name"] for entry in ixform.open(path).codecs if entry["name"] != "bytes"]


def set_compressor(path, compressor):
    metadata = json.loads((path / ".zarray").read_text())
    (path / ".zarray").write_text(json.dumps(metadata | {"compressor": compressor}))


@pytest.mark.parametrize(
    ("layout", "codecs"),
    [
        *(
            (layout, codecs)
            for layout in ({"zarr_format": 2}, {}, {"shards": (32, 64)})
            for codecs in (
                [codec("imagecodecs_jpegxl", lossless=True, effort=1)],
                [codec("delta", astype="i4"), "pcodec", "crc32c"],
                ["zstd", "jenkins_lookup3"],
            )
        ),
        ({"zarr_format": 2}, ["test_inverting", "zstd"]),
        ({}, ["zstd", "test_reversing"]),
        ({}, [codec("transpose", order=[1, 0]), "pcodec"]),
    ],
    ids=str,
)
def test_each_library_reads_what_the_other_wrote(tmp_path, layout, codecs):
    context = ixform.Context(threads=4)
    view = ixform.create(tmp_path, IMAGE.shape, "u2", (16, 32), codecs=codecs, **layout)
    view.write(IMAGE)
    peer = zarr.open_array(tmp_path, mode="r+")
    assert_same(peer[...], IMAGE)
    peer[...] = IMAGE[::-1]
    assert_same(ixform.open(tmp_path, context=context)[3:, ::7].read(), IMAGE[::-1][3:, ::7])


def test_a_builtin_name_with_options_that_the_core_lacks_goes_to_numcodecs(tmp_path):
    values = np.array([1 + 2j, 3 - 1j, 0.5j])
    zarr.create_array(tmp_path, data=values, zarr_format=2, filters=[numcodecs.Delta("c16")])
    assert_same(ixform.open(tmp_path).read(), values)


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        (codec("imagecodecs_jpegxl", lossless=True, effort=1), "imagecodecs_jpegxl"),
        (codec("imagecodecs_jpegxl", distance=4.0, lossless=False, effort=1), "zstd"),
        ("pcodec", "numcodecs.pcodec"),
        ("test_inverting", "zstd"),
    ],
)
def test_a_copy_keeps_a_codec_only_if_it_loses_nothing_and_zarr_has_it(tmp_path, source, kept):
    view = ixform.create(tmp_path / "a", IMAGE.shape, "u2", zarr_format=2, codecs=[source])
    view.write(IMAGE)
    ixform.copy(view, tmp_path / "b", chunks=(8, 50))
    assert stored_codecs(tmp_path / "b") == [kept]
    assert_same(zarr.open_array(tmp_path / "b")[...], view.read())


def test_an_exception_keeps_its_type_from_any_thread(tmp_path):
    ixform.create(tmp_path, (64, 1 << 14), "i4", (1, 1 << 14), zarr_format=2, sync=False).write(1)
    context = ixform.Context(threads=4)
    set_compressor(tmp_path, {"id": "test_inverting", "fails": "decode"})
    with pytest.raises(Refusal, match="decode") as raised:
        ixform.open(tmp_path, context=context).read()
    assert sys.version_info < (3, 11) or str(tmp_path) in raised.value.__notes__[0]
    set_compressor(tmp_path, {"id": "test_inverting", "fails": "encode"})
    with pytest.raises(Refusal, match="encode"):
        ixform.open(tmp_path, "r+", context=context).write(2)
    with pytest.raises(Refusal):
        failing = [codec("test_inverting", fails="encode")]
        ixform.create(tmp_path / "new", 4, "i4", zarr_format=2, codecs=failing)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("compressor", "error"),
    [({"id": "this"}, ValueError), ({"id": "test_inverting", "stray": 1}, TypeError)],
)
def test_a_codec_that_cannot_be_made_fails_only_when_it_is_needed(tmp_path, cli, compressor, error):
    ixform.create(tmp_path, 4, "i4", 2, zarr_format=2)[:2] = 1
    set_compressor(tmp_path, compressor)
    view = ixform.open(tmp_path)
    assert view.explain()["chunks_touched"] == 2
    assert view[2:].read().tolist() == [0, 0]
    assert compressor["id"] in cli("info", ".")
    with pytest.raises(error, match=r"this|stray"):
        view.read()
    assert "this" not in sys.modules


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    "compressor",
    [
        {"id": "pickle"},
        {"id": "numcodecs.pickle"},
        {"id": "test_inverting", "fails": {"id": "pickle"}},
    ],
)
def test_pickle_is_never_run(tmp_path, compressor):
    ixform.create(tmp_path, 4, "i4", zarr_format=2)
    set_compressor(tmp_path, compressor)
    (tmp_path / "0").write_bytes(pickle.dumps(MakesAFolder(tmp_path / "ran")))
    with pytest.raises(ValueError, match="never run"):
        ixform.open(tmp_path).read()
    assert not (tmp_path / "ran").exists()


READS_THROUGH_FORK_AND_EXIT = """
import os, sys, threading, ixform
view = ixform.open(sys.argv[1], context=ixform.Context(threads=4))
started = threading.Event()
def read_for_ever():
    while True:
        view.read()
        started.set()
threading.Thread(target=read_for_ever, daemon=True).start()
started.wait()
for _ in range(3):
    if (child := os.fork()) == 0:
        os._exit(0 if (view.read() == 1).all() else 1)
    assert os.waitpid(child, 0)[1] == 0
"""


def test_reads_are_safe_through_fork_and_exit(tmp_path):
    layout = {"zarr_format": 2, "codecs": ["pcodec"], "sync": False}
    ixform.create(tmp_path, (32, 1 << 14), "i4", (1, 1 << 14), **layout).write(1)
    command = [sys.executable, "-W", "ignore", "-c", READS_THROUGH_FORK_AND_EXIT, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
