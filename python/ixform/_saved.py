"""Saved views, pickles and Dask tokens, which are all the core's recipe of a view or a group."""

from __future__ import annotations

import copyreg
import hashlib
import pickle
from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from . import _core
from ._context import DEFAULT_CONTEXT, Context
from ._elements import to_dtype, to_numpy
from ._memory import to_core_view
from ._stores import locate
from ._transform import IndexTransform

Core: TypeAlias = "_core.View | _core.Group"


def save(core: Core, path: Any, context: Context | None) -> None:
    location, context = locate(path, context, writable=True)
    _core.save(core, location, context._core)


def token(core: Core) -> tuple[str, str]:
    """Equal only for one selection from one version of the same arrays."""
    text, _, arrays, transforms = _describe(core, is_token=True)
    hashed = hashlib.sha256(text.encode())
    for array in arrays:
        hashed.update(repr((array.dtype, array.shape)).encode())
        hashed.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
    for transform in transforms:
        hashed.update(repr(_core.save_transform(transform._core)).encode())
    return "ixform", hashed.hexdigest()


def digest(identity: bytes) -> str:
    """An identity may hold a signed query, which a pickle must not."""
    return hashlib.sha256(identity).hexdigest()


def load(
    text: str,
    contexts: Sequence[Context | None],
    arrays: Sequence[NDArray[Any]],
    transforms: Sequence[IndexTransform],
) -> Core:
    """Stored pickles name this function."""
    return _core.unpickle(
        text,
        [(context or DEFAULT_CONTEXT)._core for context in contexts or [None]],
        [to_core_view(array) for array in arrays],
        [transform._core for transform in transforms],
        digest,
    )


def _describe(
    core: Core, is_token: bool
) -> tuple[str, list[Context | None], list[NDArray[Any]], list[IndexTransform]]:
    text, contexts, views, transforms = _core.pickle(core, is_token, digest)
    arrays = [
        to_numpy(result, view.shape(), to_dtype(view.dtype()))
        for view, result in zip(views, _core.read_batch(views), strict=True)
    ]
    named = [None if context is DEFAULT_CONTEXT else context for context in contexts]
    return text, named, arrays, [IndexTransform(transform) for transform in transforms]


def _reduce(core: Core) -> tuple[Any, ...]:
    try:
        return load, _describe(core, is_token=False)
    except ValueError as error:
        raise pickle.PicklingError(str(error)) from None


copyreg.pickle(_core.View, _reduce)
copyreg.pickle(_core.Group, _reduce)
