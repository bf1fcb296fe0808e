"""As in xarray, a labelled list of indices gives its label to the dimension that it makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._keys import NUMPY, OUTER


def label_selected(
    labels: Sequence[str], mode: int, given: Sequence[Any], terms: Sequence[Any], ndim: int
) -> list[str] | None:
    """The new `labels` of a selection from `ndim` dimensions, or None if they stay as they are.

    `terms` are those that are `given`, as the core takes them.
    """
    changed = list(labels)
    for dimension, label in _find_labels(mode, given, terms, ndim).items():
        changed[dimension] = label
    named = [label for label in changed if label]
    return changed if changed != list(labels) and len(set(named)) == len(named) else None


def _find_labels(
    mode: int, given: Sequence[Any], terms: Sequence[Any], ndim: int
) -> dict[int, str]:
    arrays = {i: term for i, term in enumerate(terms) if isinstance(term, np.ndarray)}
    if any(array.ndim != 1 for array in arrays.values()):
        return {}
    named = {i: label for i in arrays if arrays[i].dtype != bool and (label := _label_of(given[i]))}
    skipped = ndim - sum(term is not None and term is not ... for term in terms)
    made = [skipped if term is ... else int(not isinstance(term, int)) for term in terms]
    if mode == OUTER:
        return {sum(made[:i]): label for i, label in named.items()}
    if len(set(named.values())) != 1:
        return {}
    picks = [i for i, t in enumerate(terms) if not (t is None or t is ... or isinstance(t, slice))]
    stays = mode == NUMPY and picks[-1] - picks[0] == len(picks) - 1
    return {sum(made[: picks[0]]) if stays else 0: next(iter(named.values()))}


def _label_of(indices: Any) -> str:
    names = getattr(indices, "labels", None) or getattr(indices, "dims", None)
    return names[0] if isinstance(names, tuple) and isinstance(names[0], str) else ""
