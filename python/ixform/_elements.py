"""Converts element types and values between NumPy and the core."""

from __future__ import annotations

import base64
import json
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core


def to_dtype(name: str) -> np.dtype[Any]:
    if name.startswith("{"):
        return _to_structured(json.loads(name))
    if name == "string":
        return np.dtypes.StringDType()
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(object if name == "bytes" else name)


def to_type_name(dtype: Any) -> str:
    if isinstance(dtype, str) and dtype in ("string", "bytes", "bfloat16"):
        return dtype
    resolved: np.dtype[Any] = np.dtype(dtype)
    if resolved.kind == "T" or (resolved.kind == "U" and not resolved.itemsize):
        return "string"
    if resolved.kind == "S" and not resolved.itemsize:
        return "bytes"
    if resolved.name == "bfloat16":
        return "bfloat16"
    known = np.number | np.bool_ | np.flexible | np.datetime64
    if resolved.hasobject or not issubclass(resolved.type, known):
        raise TypeError(f"the data type {resolved} is not supported")
    return json.dumps(record) if (record := _to_record(resolved)) else resolved.str


def _to_structured(record: dict[str, Any]) -> np.dtype[Any]:
    def format_of(field: dict[str, Any]) -> Any:
        kind = field["type"]
        dtype = _to_structured(kind) if isinstance(kind, dict) else to_dtype(kind)
        return (dtype, tuple(field["shape"])) if "shape" in field else dtype

    fields = record["fields"]
    return np.dtype(
        {
            "names": [field["name"] for field in fields],
            "formats": [format_of(field) for field in fields],
            "offsets": [field["offset"] for field in fields],
            "itemsize": record["size"],
        }
    )


def _to_record(dtype: np.dtype[Any]) -> dict[str, Any] | None:
    """The core's spelling of a structured type. None for one that it can only take as bytes."""
    if not dtype.names or dtype.fields is None:
        return None
    fields, extents = [], []
    for name in dtype.names:
        whole, offset = dtype.fields[name][:2]
        base = whole.base
        if not name or not base.itemsize:
            return None
        kind = _to_record(base) or ("bfloat16" if base.name == "bfloat16" else base.str)
        if base.char in "gG":
            kind = f"V{base.itemsize}"
        fields.append({"name": name, "type": kind, "offset": offset, "shape": whole.shape})
        extents.append((offset, offset + whole.itemsize))
    if any(end > start for (_, end), (start, _) in pairwise(sorted(extents))):
        return None
    return {"size": dtype.itemsize, "fields": fields}


def to_elements(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Converts as NumPy's assignment does, which pairs the fields of records by position.

    Where only one side has fields, the other is taken as the bytes of its records.
    """
    given = getattr(values, "dtype", None)
    if dtype.names and isinstance(values, bytes):
        return np.asarray(values, f"V{dtype.itemsize}").view(dtype)
    if isinstance(given, np.dtype) and _one_has_fields(given, dtype):
        if given.itemsize != dtype.itemsize:
            raise TypeError(f"records of {given.itemsize} bytes are not {dtype}")
        return np.asarray(values).view(dtype)
    array = np.asarray(values, dtype)
    if not dtype.names or array is values:
        return array
    # Converting leaves the padding alone, and what was in that memory before must not be stored.
    cleared = np.zeros(array.shape, dtype)
    for name in dtype.names:
        cleared[name] = array[name]
    return cleared


def _one_has_fields(a: np.dtype[Any], b: np.dtype[Any]) -> bool:
    are_records = issubclass(a.type, np.void) and issubclass(b.type, np.void)
    return are_records and bool(a.names) != bool(b.names)


def encode_strings(values: NDArray[Any], type_name: str) -> list[bytes]:
    strings = values.ravel().tolist()
    wanted = str if type_name == "string" else bytes
    for text in strings:
        if not isinstance(text, wanted):
            raise TypeError(f"the elements must be {wanted.__name__}, not {type(text).__name__}")
    return [text.encode() for text in strings] if wanted is str else strings


class _Exported:
    """Lends an array of the core to NumPy, which keeps it alive."""

    def __init__(self, array: _core.Array, shape: tuple[int, ...], item_size: int) -> None:
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (array.address(), False),
            "shape": shape,
            "typestr": f"|V{item_size}",
        }


def to_numpy(result: _core.Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "T":
        strings = np.empty(shape, dtype)
        result.pack_strings(strings)
        return strings
    if dtype.kind == "O":
        return np.array(result.list_bytes(), dtype).reshape(shape)
    return np.asarray(_Exported(result, shape, dtype.itemsize)).view(dtype)


def to_fill_json(value: Any, type_name: str) -> Any:
    """Spells a value as Zarr does. The core checks that it suits the type."""
    dtype = np.dtype("f4") if type_name == "bfloat16" else to_dtype(type_name)
    if value is None or (type(value) is int and value == 0):
        return None
    if dtype.kind in "mM":
        return np.asarray(value, dtype).astype(np.int64).item()
    if dtype.names and not isinstance(value, str | bytes | list | dict):
        value = to_elements(value, dtype).tobytes()
    if dtype.kind in "SOV" and isinstance(value, str | bytes | np.void):
        return base64.b64encode(value.encode() if isinstance(value, str) else bytes(value)).decode()
    if isinstance(value, complex | np.complexfloating):
        return [value.real, value.imag]
    return value


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


def to_json_text(value: Any) -> str:
    return json.dumps(value, default=_to_plain)
