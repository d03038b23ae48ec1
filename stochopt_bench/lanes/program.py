"""A kernel that is being traced: its arguments and its control flow.

The body of `for i in program.range(...)` or `with program.when(...)` runs once in Python and is
recorded as a loop or a branch. Plain `for` and `if` run at tracing time and leave no trace.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from stochopt_bench.lanes.memory import (
    ELEMENTS,
    Array,
    Buffer,
    Number,
    Role,
    Shape,
    Variable,
    in_register,
)
from stochopt_bench.lanes.value import BOOLEAN, FLOAT64, INTEGER, Value, constant, register_width

ENTRY_POINT = "traced_kernel"


class Program:
    """A kernel. It declares each argument by name where it first uses it.

    Args:
        lanes: How many independent runs lie side by side in a value.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.module = ir.Module()
        # The compiled function takes one table, with a 64-bit slot for each of these.
        self.arguments: dict[str, Number | Array] = {}
        self.buffers: dict[str, Buffer] = {}
        signature = ir.FunctionType(ir.VoidType(), [INTEGER.as_pointer()])
        self._function = ir.Function(self.module, signature, ENTRY_POINT)
        self._entry = ir.IRBuilder(self._function.append_basic_block())
        self.builder = ir.IRBuilder(self._function.append_basic_block())
        self._numbers: dict[str, Value] = {}
        self._kept: dict[str, Variable] = {}
        self._at_exit: list[Callable[[], Any]] = []

    # Arguments

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Put straight-line code at the top of the kernel, so that all of it can use the result."""
        body, self.builder = self.builder, self._entry
        yield
        self.builder = body

    def _declare(self, name: str, declaration: Number | Array) -> None:
        if self.arguments.setdefault(name, declaration) != declaration:
            raise TypeError(f"{name!r} is declared as {self.arguments[name]} and as {declaration}")

    def _slot(self, name: str) -> ir.Value:
        return self._entry.gep(self._function.args[0], [INTEGER(list(self.arguments).index(name))])

    def _number(self, name: str, declaration: Number) -> Value:
        self._declare(name, declaration)
        if name not in self._numbers:
            with self.at_entry():
                bits = Value(self, self.builder.load(self._slot(name)))
                self._numbers[name] = bits if declaration.kind is int else bits.view(FLOAT64)
        return self._numbers[name]

    def integer(self, name: str) -> Value:
        """A whole-number argument."""
        return self._number(name, Number(int))

    def real(self, name: str) -> Value:
        """A float64 argument."""
        return self._number(name, Number(float))

    def buffer(
        self, name: str, shape: Shape, dtype: Any = np.float64, role: Role = "input"
    ) -> Buffer:
        """An array argument. A name in its shape is an integer argument."""
        dtype = np.dtype(dtype)
        self._declare(name, Array(shape, dtype, role))
        if name not in self.buffers:
            for length in shape:
                if isinstance(length, str):
                    self._declare(length, Number(int))
            pointer = ELEMENTS[dtype.name].as_pointer()
            address = self._entry.inttoptr(self._entry.load(self._slot(name)), pointer)
            self.buffers[name] = Buffer(self, address, dtype)
        return self.buffers[name]

    def per_lane(self, name: str, role: Role = "input") -> Value:
        """An argument with one float64 for each lane."""
        buffer = self.buffer(name, (self.lanes,), role=role)
        if name not in self._numbers:
            with self.at_entry():
                self._numbers[name] = buffer.load(0, self.lanes)
        return self._numbers[name]

    def counter(self, name: str) -> Variable:
        """An integer that starts at 0 and keeps its value from one call to the next."""
        if name not in self._kept:
            first = self._number(name, Number(int, kept=True))
            with self.at_entry():
                kept = self._kept[name] = self.variable(first)
            slot = self._slot(name)
            self._at_exit.append(lambda: self.builder.store(kept.value.raw, slot))
        return self._kept[name]

    def kept_per_lane(self, name: str) -> Variable:
        """One float64 a lane that starts at 0 and keeps its value from one call to the next."""
        if name not in self._kept:
            with self.at_entry():
                kept = self._kept[name] = self.variable(self.per_lane(name, "state"))
            self._at_exit.append(lambda: self.buffers[name].store(0, kept.value))
        return self._kept[name]

    # Values

    def constant(self, number: Any, width: int = 1) -> Value:
        """A value of the type that matches a Python bool, int or float. A value keeps its own."""
        if isinstance(number, Value):
            return number.widen(width)
        element = {bool: BOOLEAN, int: INTEGER}.get(type(number), FLOAT64)
        return constant(self, number, element, width)

    def number(self, number: Any) -> Value:
        """A plain number or a value, as a floating-point value."""
        return number.real() if isinstance(number, Value) else constant(self, number)

    def reals(self, numbers: list[float]) -> Value:
        """Constants side by side."""
        kind = ir.VectorType(FLOAT64, len(numbers))
        return in_register(Value(self, kind(list(map(float, numbers)))))

    def variable(self, initial: Any, width: int = 0) -> Variable:
        """A new variable, which is set to `initial` at this point of the kernel."""
        initial = self.constant(initial, width or getattr(initial, "width", 1))
        variable = Variable(self, self._entry.alloca(initial.raw.type), initial.width)
        variable.value = initial
        return variable

    def local_buffer(self, size: int) -> Buffer:
        """A short float64 array on the stack, which holds anything at first."""
        address = self._entry.alloca(FLOAT64, size)
        address.align = 64  # a cache line
        return Buffer(self, address, np.dtype(np.float64))

    # Control flow

    @contextmanager
    def loop(self) -> Iterator[Callable[[Value], None]]:
        """Repeat the body until the function that this yields is given a true condition."""
        top, after = self.builder.append_basic_block(), self.builder.append_basic_block()
        self.builder.branch(top)
        self.builder.position_at_end(top)

        def leave_if(condition: Value) -> None:
            rest = self.builder.append_basic_block()
            self.builder.cbranch(condition.raw, after, rest)
            self.builder.position_at_end(rest)

        yield leave_if
        self.builder.branch(top).set_metadata("llvm.loop", self._as_written())
        self.builder.position_at_end(after)

    def _as_written(self) -> ir.MDValue:
        """Loop metadata that stops LLVM unrolling or vectorising, which slow short rows down."""
        hints = [
            self.module.add_metadata([name])
            for name in ("llvm.loop.disable_nonforced", "llvm.loop.unroll.disable")
        ]
        node = self.module.add_metadata([f"loop {len(self.module.metadata)}"])
        node.operands = (node, *hints)  # LLVM identifies a loop by a node that names itself
        return node

    def range(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
        """A recorded loop over integers."""
        position = self.variable(start)
        with self.loop() as leave_if:
            current = position.value
            leave_if(current >= stop)
            yield current
            position.value = current + step

    def when(self, condition: Value, likely: bool | None = None) -> Any:
        """`with program.when(condition):` is a recorded `if`."""
        return self.builder.if_then(condition.raw, likely)

    def either(self, condition: Value) -> Any:
        """`with program.either(c) as (then, otherwise)`, and each of the two in its own `with`."""
        return self.builder.if_else(condition.raw)

    def shared(self, function: Callable[..., Value], *operands: Value) -> Value:
        """Call a long function that is traced once per width, then inlined by the compiler."""
        first = operands[0]
        name, kind = f"lanes.{function.__name__}.{register_width(first.width)}", first.raw.type
        if name not in self.module.globals:
            traced = ir.Function(self.module, ir.FunctionType(kind, [kind] * len(operands)), name)
            traced.linkage = "internal"
            traced.attributes.add("alwaysinline")
            caller, self.builder = self.builder, ir.IRBuilder(traced.append_basic_block())
            result = function(*(Value(self, each) for each in traced.args))
            self.builder.ret(result.raw)
            self.builder = caller
        return first.emit("call", self.module.globals[name], [each.raw for each in operands])

    def call(self, name: str) -> None:
        """Call whatever `Call.link` is given under this name: another kernel, or Python."""
        address, table = (self.integer(f"{name} {part}").raw for part in ("address", "table"))
        function = self.builder.inttoptr(address, self._function.type)
        self.builder.call(function, [self.builder.inttoptr(table, INTEGER.as_pointer())])

    def _align_stack(self) -> None:
        """Keep spilled vectors from straddling cache lines, which can cost a loop a fifth.

        LLVM aligns the stack only for a variable that needs it, and drops one that nobody sees.
        """
        place = self._entry.alloca(INTEGER)
        place.align = 64
        self.counter("stack address").value = Value(self, self.builder.ptrtoint(place, INTEGER))

    def finish(self) -> str:
        """The kernel as LLVM's text."""
        self._align_stack()
        for action in self._at_exit:
            action()
        self.builder.ret_void()
        self._entry.branch(self._function.blocks[1])
        return str(self.module)
