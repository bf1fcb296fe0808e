"""Takes the codecs that the core lacks from the registries of numcodecs and zarr.

A name is only ever looked up in a registry. It is never imported.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._elements import to_dtype, to_json_text, to_type_name

# The core's CodecKind.
ARRAY_TO_ARRAY, ARRAY_TO_BYTES, BYTES_TO_BYTES = range(3)

PREFIX = "numcodecs."
LARGEST_TRIAL_BYTES = 64 << 20


@dataclass(frozen=True)
class Elements:
    """The type and shape of what a codec is given."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, type_name: str, shape: tuple[int, ...], big_endian: bool) -> Elements:
        dtype = to_dtype(type_name)
        if dtype.hasobject:
            return cls(np.dtype("u1"), (0,))
        return cls(dtype.newbyteorder(">") if big_endian and not dtype.names else dtype, shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def view(self, data: bytearray) -> NDArray[Any]:
        """Plain bytes, where an earlier codec has already changed their number."""
        if len(data) != self.nbytes:
            return np.frombuffer(data, np.uint8)
        return np.frombuffer(data, self.dtype).reshape(self.shape)


def _to_bytes(result: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return result
    if result.dtype.hasobject:
        raise TypeError("the codec gave Python objects, not the bytes of a chunk")
    return np.ascontiguousarray(result.reshape(-1, order="A")).view(np.uint8)


class Stage:
    """One codec with its options, as the core calls it."""

    # The type name and shape of the encoded elements, if they differ from the input's.
    output: tuple[str, tuple[int, ...]] | None = None
    encoded_size: int | None = None

    def decode(self, data: bytearray) -> Any:
        raise NotImplementedError

    def encode(self, data: bytearray) -> Any:
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        raise NotImplementedError


class NumcodecsStage(Stage):
    def __init__(self, name: str, options: dict[str, Any], elements: Elements) -> None:
        import numcodecs  # type: ignore[import-untyped]

        self._codec = numcodecs.get_codec({**options, "id": name.removeprefix(PREFIX)})
        if isinstance(self._codec, numcodecs.Pickle):
            raise ValueError(_never_run(name))
        self._elements = elements
        # numcodecs' filters say so by convention, and the next codec may need to know.
        if isinstance(coded := getattr(self._codec, "astype", None), np.dtype):
            self.output = to_type_name(coded), elements.shape

    def decode(self, data: bytearray) -> Any:
        coded = np.frombuffer(data, np.uint8)
        return _to_bytes(self._codec.decode(coded))

    def encode(self, data: bytearray) -> Any:
        return _to_bytes(self._codec.encode(self._elements.view(data)))

    def options(self) -> dict[str, Any]:
        return {key: value for key, value in self._codec.get_config().items() if key != "id"}


class ZarrStage(Stage):
    def __init__(self, name: str, options: dict[str, Any], elements: Elements) -> None:
        from zarr.core.array_spec import ArrayConfig, ArraySpec
        from zarr.core.buffer import cpu
        from zarr.dtype import parse_dtype

        codec_class = _zarr_class(name)
        self._kind = _kind_of(codec_class)
        if self._kind == BYTES_TO_BYTES:
            elements = Elements(np.dtype("u1"), (elements.nbytes,))
        dtype: Any = parse_dtype(elements.dtype, zarr_format=3)
        self._spec = ArraySpec(
            elements.shape,
            dtype,
            dtype.default_scalar(),
            ArrayConfig.from_dict({"order": "C"}),
            cpu.buffer_prototype,
        )
        codec = codec_class.from_dict({"name": name, "configuration": options})
        self._codec = codec.evolve_from_array_spec(self._spec)
        # None stands for bytes.
        self._plain = None if self._kind == BYTES_TO_BYTES else elements
        self._coded = None
        if self._kind == ARRAY_TO_ARRAY:
            resolved = self._codec.resolve_metadata(self._spec)
            coded_type = resolved.dtype.to_native_dtype().newbyteorder("=")
            self._coded = Elements(coded_type, tuple(resolved.shape))
            self.output = to_type_name(coded_type), self._coded.shape
            self.encoded_size = self._coded.nbytes

    def decode(self, data: bytearray) -> Any:
        return self._run("decode", data, self._coded, self._plain)

    def encode(self, data: bytearray) -> Any:
        return self._run("encode", data, self._plain, self._coded)

    def options(self) -> dict[str, Any]:
        return dict(self._codec.to_dict().get("configuration", {}))

    def _run(
        self, method: str, data: bytearray, given: Elements | None, made: Elements | None
    ) -> Any:
        from zarr.core.sync import sync

        prototype = self._spec.prototype
        chunk: Any
        if given is None:
            chunk = prototype.buffer.from_array_like(np.frombuffer(data, np.uint8))
        else:
            chunk = prototype.nd_buffer.from_numpy_array(given.view(data))
        # Where a codec has the plain form, it runs on this thread and not on zarr's one event loop.
        if plain_form := getattr(self._codec, f"_{method}_sync", None):
            result = plain_form(chunk, self._spec)
        else:
            [result] = sync(getattr(self._codec, method)([(chunk, self._spec)]))
        array = result.as_numpy_array()
        if made is not None and array.dtype.itemsize != made.dtype.itemsize:
            raise ValueError(f"the codec gave {array.dtype}, not {made.dtype}")
        return _to_bytes(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))


@dataclass(frozen=True)
class Definition:
    """What the core's CodecDefinition is made from."""

    name: str
    stage: type[NumcodecsStage | ZarrStage]
    kind: int | None = None
    zarr3_name: str = ""
    for_new_arrays: bool = True

    def make(self, options: str, type_name: str, shape: tuple[int, ...], big_endian: bool) -> Stage:
        if self.zarr3_name not in ("", self.name):
            # A stored codec of this name is another one, which may encode differently.
            raise ValueError(_unknown(self.name))
        return self._stage(self.name, options, Elements.of(type_name, shape, big_endian))

    def complete(
        self, options: str, type_name: str, shape: tuple[int, ...], big_endian: bool
    ) -> str:
        if not self.for_new_arrays:
            raise ValueError(_only_in_v2(self.name))
        elements = Elements.of(type_name, shape, big_endian)
        stage = self._stage(self.zarr3_name or self.name, options, elements)
        # Many codecs look at their options, and at the chunk's type and shape, only now.
        if 0 < elements.nbytes <= LARGEST_TRIAL_BYTES:
            stage.encode(bytearray(elements.nbytes))
        return to_json_text(stage.options())

    def _stage(self, name: str, options: str, elements: Elements) -> Stage:
        parsed = json.loads(options)
        if _names_pickle(parsed):
            raise ValueError(_never_run(name))
        return self.stage(name, parsed, elements)


def find(name: str, zarr_format: int) -> Definition | str:
    """The codec, or else why there is none."""
    if _names_pickle(name):
        return _never_run(name)
    plain_name = name.removeprefix(PREFIX)
    if zarr_format == 3:
        for stored_name in (name, PREFIX + plain_name):
            if codec_class := _zarr_class(stored_name):
                return Definition(name, ZarrStage, _kind_of(codec_class), stored_name)
    if not _is_in_numcodecs(plain_name):
        return _unknown(name)
    if zarr_format == 3 and name == plain_name:
        return _only_in_v2(name)
    return Definition(name, NumcodecsStage, for_new_arrays=zarr_format == 2)


def _zarr_class(name: str) -> Any:
    if find_spec("zarr") is None:
        return None
    try:
        from zarr.registry import get_codec_class

        return get_codec_class(name)
    # zarr 2 has no such registry, and versions of zarr 3 differ in what an unknown name raises.
    except (ImportError, KeyError, ValueError):
        return None


def _kind_of(codec_class: Any) -> int:
    from zarr.abc.codec import ArrayArrayCodec, ArrayBytesCodec

    if issubclass(codec_class, ArrayArrayCodec):
        return ARRAY_TO_ARRAY
    return ARRAY_TO_BYTES if issubclass(codec_class, ArrayBytesCodec) else BYTES_TO_BYTES


def _is_in_numcodecs(name: str) -> bool:
    if find_spec("numcodecs") is None:
        return False
    from numcodecs import registry

    return name in registry.codec_registry or name in registry.entries


def _names_pickle(value: Any) -> bool:
    """At any depth, since a codec's options may name other codecs."""
    if isinstance(value, dict):
        return bool(value.get("allow_pickle")) or _names_pickle(list(value.values()))
    if isinstance(value, list):
        return any(_names_pickle(entry) for entry in value)
    return isinstance(value, str) and value.removeprefix(PREFIX) == "pickle"


def _never_run(name: str) -> str:
    return f'the codec "{name}" is never run, since pickle would let the file run any code'


def _unknown(name: str) -> str:
    return (
        f'the codec "{name}" is not supported, nor is it registered with numcodecs or zarr; '
        "register it before opening the array"
    )


def _only_in_v2(name: str) -> str:
    return (
        f'the codec "{name}" is registered only with numcodecs, which serves Zarr v2; '
        "for v3, register it with zarr"
    )
