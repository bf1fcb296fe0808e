"""Chooses between operands, any of which may be a view."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ._arithmetic import operate
from ._view import View, from_array


def where(condition: ArrayLike, chosen: ArrayLike, other: ArrayLike) -> View:
    """As `numpy.where`, and lazy in the operands that are views."""
    if not any(isinstance(operand, View) for operand in (condition, chosen, other)):
        condition = from_array(np.array(condition))
    return operate("where", np.where, [condition, chosen, other])
