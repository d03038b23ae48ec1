"""A number in a kernel that is being traced, one per lane. Using it emits machine instructions.

Operations are plain IEEE ones, never fused or reordered, so a lane's bits do not depend on the
width of the vector or on the other lanes. Where float32 meets float64, the result is float32, so
that a hyperparameter does not widen the weights that it multiplies.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from llvmlite import ir

from stochopt_bench.lanes.symbolic import NUMPY, NotTraceable, Symbolic, check_number

FLOAT64, FLOAT32 = ir.DoubleType(), ir.FloatType()
INTEGER, INT32, BOOLEAN = ir.IntType(64), ir.IntType(32), ir.IntType(1)


class Tape(Protocol):
    """Where operations are recorded: a `Program`."""

    builder: ir.IRBuilder
    lanes: int

    def shared(self, function: Callable[..., "Value"], *operands: "Value") -> "Value":
        """Call a long function, tracing it only once."""


def vector_of(element: ir.Type, width: int) -> ir.Type:
    """LLVM's type for so many elements side by side."""
    return element if width == 1 else ir.VectorType(element, width)


def register_width(width: int) -> int:
    """LLVM takes other widths apart, number by number, at every branch. The padding is ignored."""
    return 1 << (width - 1).bit_length()


def type_suffix(kind: ir.Type) -> str:
    """How LLVM names a type within an intrinsic's name, as in `v8f64`."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


class Value(Symbolic):
    """`width` numbers of one type. A narrower operand is repeated to match a wider one."""

    __slots__ = ("element", "raw", "tape", "width")

    def __init__(self, tape: Tape, raw: ir.Value, width: int = 0) -> None:
        self.tape, self.raw = tape, raw
        is_vector = isinstance(raw.type, ir.VectorType)
        self.element: ir.Type = raw.type.element if is_vector else raw.type
        self.width: int = (width or raw.type.count) if is_vector else 1

    def apply(self, function: Any, *operands: Any) -> Any:
        """Emit the instructions of a NumPy function."""
        return NUMPY[function](*operands)

    @property
    def is_real(self) -> bool:
        """Whether it holds floating-point numbers."""
        return not isinstance(self.element, ir.IntType)

    def __lshift__(self, bits: int) -> "Value":
        return self.emit("shl", *(each.raw for each in align(self, bits)))

    def __rshift__(self, bits: int) -> "Value":
        return self.emit("lshr", *(each.raw for each in align(self, bits)))

    def sum(self, axis: int = 0, keepdims: bool = False) -> "Value":
        """The sum over classes, for a multiclass loss."""
        return self._over_classes(np.add, axis, keepdims)

    def max(self, axis: int = 0, keepdims: bool = False) -> "Value":
        """The largest over classes, for a multiclass loss."""
        return self._over_classes(np.maximum, axis, keepdims)

    def _over_classes(self, combine: Any, axis: int, keepdims: bool) -> "Value":
        if axis != -1 or not keepdims:
            raise NotTraceable("sum and max run over classes only: pass axis=-1, keepdims=True")
        return self.real().fold(combine)

    def fold(self, combine: Callable[[Any, Any], Any] = np.add, width: int = 0) -> "Value":
        """Combine consecutive groups of `width` pairwise, by default down to one value a lane."""
        width = width or self.tape.lanes
        groups = self.width // width
        if groups <= 1:
            return self
        half = groups // 2 * width
        paired = combine(self.pick(range(half)), self.pick(range(half, 2 * half)))
        folded = paired.fold(combine, width)
        return combine(folded, self.pick(range(2 * half, self.width))) if groups % 2 else folded

    def any(self) -> "Value":
        """Whether a comparison holds in some lane."""
        if self.width == 1:
            return self
        bits = self.emit("bitcast", self.unpadded(), ir.IntType(self.width))
        return self.emit("icmp_unsigned", "!=", bits.raw, bits.raw.type(0))

    def pick(self, positions: Iterable[int]) -> "Value":
        """The numbers at these positions, side by side."""
        chosen = list(positions)
        if len(chosen) == 1 and self.width == 1:
            return self
        if len(chosen) == 1:
            return self.emit("extract_element", self.raw, INT32(chosen[0]))
        source = self.raw
        if self.width == 1:
            empty = ir.VectorType(self.element, 1)(ir.Undefined)
            source = self.tape.builder.insert_element(empty, source, INT32(0))
        padding = chosen[:1] * (register_width(len(chosen)) - len(chosen))
        return Value(self.tape, self._shuffled(source, chosen + padding), len(chosen))

    def unpadded(self) -> ir.Value:
        """Exactly `width` numbers, as memory holds them."""
        if register_width(self.width) == self.width:
            return self.raw
        return self._shuffled(self.raw, list(range(self.width)))

    def _shuffled(self, source: ir.Value, positions: list[int]) -> ir.Value:
        mask = _vector_constant(INT32, tuple(positions))
        return self.tape.builder.shuffle_vector(source, source.type(ir.Undefined), mask)

    def widen(self, width: int) -> "Value":
        """Repeat the lanes until there are `width`."""
        if self.width == width:
            return self
        return self.pick(position % self.width for position in range(width))

    def real(self) -> "Value":
        """As floating-point numbers; a comparison becomes 0 or 1."""
        return self if self.is_real else self.cast(FLOAT64)

    def cast(self, element: ir.Type) -> "Value":
        """The same numbers in another type. A whole type drops any fraction."""
        if self.element == element:
            return self
        to_real = not isinstance(element, ir.IntType)
        if self.is_real and to_real:
            instruction = "fpext" if element == FLOAT64 else "fptrunc"
        elif self.is_real:
            instruction = "fptosi"
        elif to_real:
            instruction = "uitofp" if self.element == BOOLEAN else "sitofp"
        else:
            instruction = "zext" if element.width > self.element.width else "trunc"
        return self.emit(instruction, self.raw, vector_of(element, register_width(self.width)))

    def view(self, element: ir.Type) -> "Value":
        """The same bits as another type."""
        return self.emit("bitcast", self.raw, vector_of(element, register_width(self.width)))

    def emit(self, instruction: str, *operands: Any) -> "Value":
        """An instruction whose result is a scalar or is as wide as this value."""
        return Value(self.tape, getattr(self.tape.builder, instruction)(*operands), self.width)


def constant(tape: Tape, number: Any, element: ir.Type = FLOAT64, width: int = 1) -> Value:
    """A value or a plain number, as a value of this type and at least this width."""
    if isinstance(number, Value):
        return number.cast(element).widen(max(width, number.width))
    check_number(number)
    if element == FLOAT32:
        with np.errstate(over="ignore"):
            number = np.float32(number)
    plain = int(number) if isinstance(element, ir.IntType) else float(number)
    if width == 1:
        return Value(tape, ir.Constant(element, plain))
    return Value(tape, _repeated(element, plain, repr(plain), register_width(width)), width)


# Kernels use the same few constants over and over, and llvmlite is slow to spell one out.
@lru_cache(maxsize=4096)
def _vector_constant(element: ir.Type, numbers: tuple[int, ...]) -> ir.Constant:
    return ir.VectorType(element, len(numbers))(list(numbers) if any(numbers) else None)


@lru_cache(maxsize=4096)
def _repeated(element: ir.Type, number: float, text: str, width: int) -> ir.Constant:
    """`text` tells -0.0 from 0.0, which are equal as keys."""
    return ir.VectorType(element, width)([number] * width)


def align(*operands: Any, real: bool = False) -> list[Value]:
    """Values and plain numbers, brought to one type and one width."""
    values = [each for each in operands if isinstance(each, Value)]
    whole = not real and all(
        each.element == INTEGER if isinstance(each, Value) else isinstance(each, int)
        for each in operands
    )
    if whole:
        element = INTEGER
    else:
        element = FLOAT32 if any(each.element == FLOAT32 for each in values) else FLOAT64
    width = max(each.width for each in values)
    return [constant(values[0].tape, each, element, width) for each in operands]


def intrinsic(name: str, *operands: Any) -> Value:
    """One of LLVM's functions of reals, such as `sqrt`."""
    first, *others = align(*operands, real=True)
    kind = first.raw.type
    signature = ir.FunctionType(kind, [kind] * len(operands))
    module = first.tape.builder.module
    function = module.declare_intrinsic(f"llvm.{name}.{type_suffix(kind)}", (), signature)
    return first.emit("call", function, [each.raw for each in (first, *others)])
