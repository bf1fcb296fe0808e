"""Operators and NumPy's ufuncs on views."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._described import Described
from ._dims import Dims
from ._in_place import note_update
from ._memory import to_core_view
from ._numpy_functions import OnlyForNumPy, call_function

if TYPE_CHECKING:
    from ._view import View

_ALIASES = {"radians": "deg2rad", "degrees": "rad2deg"}

_Operator = Callable[["Calculating", Any], "View"]


def _unary(name: str, on_values: Callable[[Any], Any]) -> Callable[[Calculating], View]:
    return lambda view: operate(name, on_values, [view])


def _binary(name: str, on_values: Callable[[Any, Any], Any]) -> tuple[_Operator, _Operator]:
    """An operator, and its reflection."""

    def apply(*operands: Any) -> Any:
        if not any(map(_has_own_arithmetic, operands)):
            return operate(name, on_values, operands)
        _core.check_not_encoded(_first_view(operands)._core, name)
        _check_dims(operands)
        _check_times(operands)
        if any(isinstance(operand, np.ndarray) for operand in operands):
            return on_values(*map(_to_values, operands))
        if any(hasattr(operand, "dask") and not hasattr(operand, "dims") for operand in operands):
            return on_values(*(v.to_dask() if hasattr(v, "to_dask") else v for v in operands))
        return NotImplemented

    return (lambda view, other: apply(view, other)), (lambda view, other: apply(other, view))


def _in_place(operation: Callable[[Any, Any], Any]) -> _Operator:
    """It stores the result if the view is writable. Any other view gives way to a new one."""

    def apply(view: Any, other: Any) -> Any:
        result = operation(view, other)
        if not _core.is_writable(view._core):
            return result
        view.write(result)
        note_update(view)
        return view

    return apply


class Calculating(Described):
    __slots__ = ()

    if TYPE_CHECKING:

        def _derive(self, core: _core.View) -> View: ...

    __neg__ = _unary("negative", operator.neg)
    __pos__ = _unary("positive", operator.pos)
    __abs__ = _unary("absolute", operator.abs)
    __invert__ = _unary("invert", operator.invert)
    __add__, __radd__ = _binary("add", operator.add)
    __sub__, __rsub__ = _binary("subtract", operator.sub)
    __mul__, __rmul__ = _binary("multiply", operator.mul)
    __truediv__, __rtruediv__ = _binary("divide", operator.truediv)
    __floordiv__, __rfloordiv__ = _binary("floor_divide", operator.floordiv)
    __mod__, __rmod__ = _binary("remainder", operator.mod)
    __pow__, __rpow__ = _binary("power", operator.pow)
    __and__, __rand__ = _binary("bitwise_and", operator.and_)
    __or__, __ror__ = _binary("bitwise_or", operator.or_)
    __xor__, __rxor__ = _binary("bitwise_xor", operator.xor)
    __lshift__, __rlshift__ = _binary("left_shift", operator.lshift)
    __rshift__, __rrshift__ = _binary("right_shift", operator.rshift)
    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)
    __imul__ = _in_place(operator.mul)
    __itruediv__ = _in_place(operator.truediv)
    __ifloordiv__ = _in_place(operator.floordiv)
    __imod__ = _in_place(operator.mod)
    __ipow__ = _in_place(operator.pow)
    __iand__ = _in_place(operator.and_)
    __ior__ = _in_place(operator.or_)
    __ixor__ = _in_place(operator.xor)
    __ilshift__ = _in_place(operator.lshift)
    __irshift__ = _in_place(operator.rshift)
    __lt__, __gt__ = _binary("less", operator.lt)
    __le__, __ge__ = _binary("less_equal", operator.le)
    __eq__ = _binary("equal", operator.eq)[0]  # type: ignore[assignment]
    __ne__ = _binary("not_equal", operator.ne)[0]  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    # Above that of masked arrays, whose operators would otherwise read the view themselves.
    __array_priority__ = 20

    @OnlyForNumPy
    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Any:
        return call_function(function, types, arguments, options)

    @OnlyForNumPy
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """A plain call of a common ufunc gives a view. Any other works on the values."""
        written = [*options.get("out", ()), *inputs[: method == "at"]]
        if any(isinstance(target, Described) for target in written):
            raise TypeError(f"{ufunc.__name__} cannot store in a view: use view.write(values)")
        name = ufunc.__name__
        is_plain = method == "__call__" and not options and getattr(np, name, None) is ufunc
        if is_plain and not any(map(_has_own_arithmetic, inputs)):
            view = _compute(_ALIASES.get(name, name), inputs)
            if view is not None:
                return view
        if method == "__call__" and ufunc.signature is None:
            _check_dims(inputs)
            _check_times(inputs)
            inputs = _match_labels(name, inputs)
        options = {key: _to_values(value) for key, value in options.items()}
        return getattr(ufunc, method)(*map(_to_values, inputs), **options)

    def clip(
        self, low: ArrayLike | None = None, high: ArrayLike | None = None, **numpy: Any
    ) -> View:
        """As `numpy.clip`. Either bound may be left out."""
        if "out" in numpy:
            values: Any = _to_values(self).clip(_to_values(low), _to_values(high), **numpy)
            return values  # type: ignore[no-any-return]
        if numpy:
            raise TypeError(f"clip() of a view does not take {', '.join(numpy)}")
        bounds = (None if bound is None else to_operands([self, bound])[1] for bound in (low, high))
        return self._derive(_core.clip(self._core, *bounds))


def to_operands(values: Sequence[Any]) -> list[Any]:
    """Python's own numbers give way to the types of the others, as they do in NumPy."""
    operands: list[Any] = []
    for value in values:
        if isinstance(value, Described):
            operands.append(value._core)
        elif type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**64):
            operands.append(value)
        elif np.ma.is_masked(value):
            raise ValueError("some values of an operand are masked: fill them, as with NaN")
        else:
            dtype = None
            if type(value) in (int, complex):
                dtype = np.result_type(*(v.dtype for v in values if hasattr(v, "dtype")), value)
            operands.append((to_core_view(_to_array(value, dtype)),))
    return operands


def _to_array(value: Any, dtype: Any) -> Any:
    """Dates and durations get a type of NumPy whose unit has a length."""
    if isinstance(value, datetime.date | datetime.timedelta):
        if hasattr(value, "to_numpy"):
            return np.asarray(value.to_numpy())
        return np.asarray(value, "M8[us]" if isinstance(value, datetime.date) else "m8[us]")
    array = np.asarray(value, dtype)
    if array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] in ("Y", "M", "generic"):
        return array.astype("M8[D]")
    return array


def _has_own_arithmetic(value: Any) -> bool:
    """Masked arrays, and the arrays of xarray, Dask and the like."""
    if isinstance(value, np.ndarray):
        return type(value) not in (np.ndarray, np.memmap)
    return hasattr(value, "__array_ufunc__") and not isinstance(value, Described)


def _check_dims(operands: Sequence[Any]) -> None:
    """xarray takes a view by position, whatever its labels."""
    for dims in (
        value.dims for value in operands if _has_own_arithmetic(value) and hasattr(value, "dims")
    ):
        labels = _first_view(operands).labels
        if any(a != b and a in dims for a, b in zip(labels[::-1], [*dims][::-1], strict=False)):
            raise ValueError(f"a view with the labels {labels} meets the dims {dims}; transpose it")


def _check_times(operands: Sequence[Any]) -> None:
    """NumPy would take counts since an epoch for plain numbers, and find them equal to no date."""
    if not any(isinstance(v, Described) and _core.counts_from_epoch(v._core) for v in operands):
        return
    for operand in operands:
        dtype = operand.dtype if hasattr(operand, "dtype") else np.asarray(operand).dtype
        if dtype.kind in "MmOSUT" and not isinstance(operand, int):
            raise TypeError(
                f"times that count from an epoch cannot meet this {type(operand).__name__}: give "
                "numpy.datetime64, or turn the times into dates with astype('datetime64[s]')"
            )


def _first_view(values: Sequence[Any]) -> Calculating:
    return next(value for value in values if isinstance(value, Calculating))


def _compute(name: str, values: Sequence[Any]) -> View | None:
    try:
        operands = to_operands(values)
    except (TypeError, OverflowError):
        return None
    core = _core.compute(name, operands)
    return None if core is None else _first_view(values)._derive(core)


def operate(name: str, on_values: Callable[..., Any], operands: Sequence[Any]) -> View:
    """What the core does not compute, such as text and times, NumPy computes at once."""
    if (view := _compute(name, operands)) is not None:
        return view
    _check_times(operands)
    matched = _match_labels(name, operands)
    # Types that NumPy refuses too are refused before anything is read.
    on_values(*map(_emptied, matched))
    values = np.asarray(on_values(*map(_to_values, matched)))
    values.flags.writeable = False
    view = _first_view(operands)._derive(to_core_view(values))
    for operand in matched:
        if isinstance(operand, Described) and operand.shape == view.shape and any(operand.labels):
            return view.apply(Dims(*range(view.ndim)).label(operand.labels))
    return view


def _emptied(value: Any) -> Any:
    array: Any = np.asarray(value) if isinstance(value, list | tuple) else value
    return np.empty(0, array.dtype) if isinstance(array, Described | np.ndarray) else value


def _match_labels(name: str, operands: Sequence[Any]) -> tuple[Any, ...]:
    """Views that all have labels are matched by them, as they would be in a lazy function."""
    views = [operand for operand in operands if isinstance(operand, Calculating)]
    if len(views) < 2 or not all(all(view.labels) for view in views):
        return tuple(operands)
    cores = iter(_core.broadcast([view._core for view in views], name))
    return tuple(v._derive(next(cores)) if isinstance(v, Calculating) else v for v in operands)


def _to_values(value: Any) -> Any:
    if not isinstance(value, Described):
        return value
    _core.check_not_encoded(value._core, "NumPy")
    return np.asarray(value)
