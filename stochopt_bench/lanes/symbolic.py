"""What the two kinds of symbolic number share: Python's operators, NumPy's functions, refusals."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

# The NumPy functions that compiled code may call, each with its form for a `Value`.
# `functions` fills this in.
NUMPY: dict[Any, Callable[..., Any]] = {}

ONE_AT_A_TIME = (
    "compiled code sees one number at a time, not an array. A rule gets totals over all weights "
    "from sb.sum, sb.norm and sb.max; a method that needs more is written with @sb.optimizer"
)
NOT_A_COMPARISON = "&, |, ^ and ~ apply to comparisons, each in brackets: (a > 0) & (b > 0)"


class NotTraceable(TypeError):
    """Python that has no meaning on a symbolic number."""


def check_number(number: Any) -> None:
    """Refuse anything but a single plain number."""
    if isinstance(number, (int, float)):
        return
    if not isinstance(number, np.number | np.bool_ | np.ndarray) or number.ndim:
        raise NotTraceable(f"expected a number, but got {type(number).__name__}")


def _operator(function: Any, swap: bool = False) -> Any:
    def apply(self: "Symbolic", *others: Any) -> Any:
        return self.apply(function, *((*others, self) if swap else (self, *others)))

    return apply


def _both_ways(function: Any) -> tuple[Any, Any]:
    return _operator(function), _operator(function, swap=True)


def _refusal(reason: str) -> Any:
    def refuse(*_: Any) -> NoReturn:
        raise NotTraceable(reason)

    return refuse


class Symbolic:
    """A number that is not known yet. Each operator stands for the NumPy function of its name."""

    __slots__ = ()

    def apply(self, function: Any, *operands: Any) -> Any:
        """Record a call of one of the functions in `NUMPY`."""
        raise NotImplementedError

    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.divide)
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide)
    __mod__, __rmod__ = _both_ways(np.remainder)
    __pow__, __rpow__ = _both_ways(np.power)
    __and__, __rand__ = _both_ways(np.bitwise_and)
    __or__, __ror__ = _both_ways(np.bitwise_or)
    __xor__, __rxor__ = _both_ways(np.bitwise_xor)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __neg__, __invert__ = _operator(np.negative), _operator(np.invert)
    __abs__ = _operator(np.absolute)
    __hash__ = object.__hash__

    def __pos__(self) -> Any:
        return self

    __bool__ = _refusal(
        "`if`, `and`, `or`, `min` and `max` need a single answer, but this value differs from lane "
        "to lane. Use np.where(condition, a, b), &, |, np.minimum or np.maximum"
    )
    __float__ = __int__ = __index__ = __round__ = _refusal(
        "this value is not known until the run, so `math` functions, float(), int(), round() and "
        "range() cannot take it. Use a NumPy function, such as np.sqrt or np.floor"
    )
    __getitem__ = __setitem__ = __len__ = __iter__ = _refusal(ONE_AT_A_TIME)
    __matmul__ = __rmatmul__ = __array__ = _refusal(ONE_AT_A_TIME)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        if function not in NUMPY or options:
            known = ", ".join(sorted(each.__name__ for each in NUMPY))
            raise NotTraceable(
                f"this call of np.{function.__name__} cannot be compiled. Compiled code sees one "
                "number at a time. A rule gets totals from sb.sum, sb.norm and sb.max, and any "
                f"part can call these with positional arguments: {known}"
            )
        return self.apply(function, *operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        plain = [each.item() if isinstance(each, np.generic) else each for each in operands]
        return self.__array_function__(function, None, plain, options)
