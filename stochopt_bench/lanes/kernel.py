"""A traced program as a function, and the binding of its arguments by name."""

import ctypes
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np

from stochopt_bench.lanes.compiler import KERNEL_TYPE, compiled, processor
from stochopt_bench.lanes.memory import Array, Number
from stochopt_bench.lanes.program import Program

_CACHE_LINE = 64  # bytes


def has_wide_registers() -> bool:
    """Whether kernels are compiled for AVX-512, which holds four times the numbers of AVX2."""
    return "+avx512f" in processor().features


def register_lanes() -> int:
    """The float64 values that one register holds."""
    return 8 if has_wide_registers() else 4


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Kernel:
    """A finished program. It is compiled, or loaded from the cache, when it is first bound."""

    def __init__(self, program: Program) -> None:
        self.code = program.finish()
        self.arguments = program.arguments
        self.arrays = {k: each for k, each in self.arguments.items() if isinstance(each, Array)}
        self.working = [name for name, array in self.arrays.items() if array.role != "input"]
        self.written = {name for name, buffer in program.buffers.items() if buffer.is_written}

    @cached_property
    def function(self) -> Callable[[int], None]:
        """The machine code, which takes the address of the table of arguments."""
        return compiled(self.code)

    def shape_of(self, name: str, lengths: Mapping[str, int]) -> tuple[int, ...]:
        """An array's shape, given the lengths that its declaration names."""
        declared = self.arrays[name].shape
        return tuple(lengths[each] if isinstance(each, str) else each for each in declared)

    def bytes_of(self, names: Iterable[str], lengths: Mapping[str, int]) -> int:
        """The memory that these arrays take."""
        return sum(
            math.prod(self.shape_of(name, lengths)) * self.arrays[name].dtype.itemsize
            for name in names
        )

    def working_bytes(self, lengths: Mapping[str, int]) -> int:
        """The memory that `Call.allocate` would take."""
        return self.bytes_of(self.working, lengths)


class Call:
    """A kernel with its arguments, which are set by name. One that it never uses is ignored.

    Calling it raises `TypeError` if an argument is unbound, or an array is smaller than declared.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self._function = kernel, kernel.function
        self.arrays: dict[str, np.ndarray] = {}  # kept alive while the table points at them
        self._linked: list[object] = []  # likewise
        self._positions = {name: position for position, name in enumerate(kernel.arguments)}
        self._table = np.zeros(len(kernel.arguments), np.int64)
        self._table_address = self._table.ctypes.data
        self._unbound = {
            name
            for name, declared in kernel.arguments.items()
            if not (isinstance(declared, Number) and declared.kept)
        }
        self._unchecked: set[str] = set()
        self._sized_by: dict[Any, list[str]] = {}
        for name, array in kernel.arrays.items():
            for length in array.shape:
                self._sized_by.setdefault(length, []).append(name)

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def __getitem__(self, name: str) -> int:
        """The value of an integer argument or a counter."""
        return self._table.item(self._positions[name])

    def __setitem__(self, name: str, value: Any) -> None:
        declared = self.kernel.arguments.get(name)
        if declared is None:
            return
        position = self._positions[name]
        if isinstance(declared, Array):
            array = np.ascontiguousarray(value, declared.dtype)
            if name in self.kernel.written and not (array is value and array.flags.writeable):
                raise TypeError(f"{name!r} is written to, so it must be a contiguous array")
            self.arrays[name], self._table[position] = array, array.ctypes.data
            self._unchecked.add(name)
        elif declared.kind is int:
            self._table[position] = value
            self._unchecked.update(self._sized_by.get(name, ()))
        else:
            self._table.view(np.float64)[position] = value
        self._unbound.discard(name)

    def slot(self, name: str) -> np.ndarray:
        """An integer argument or a counter as an array of one, for another kernel to share."""
        position = self._positions[name]
        return self._table[position : position + 1]

    def update(self, values: Mapping[str, Any]) -> None:
        """Set several arguments."""
        for name, value in values.items():
            self[name] = value

    def allocate(self, lengths: Mapping[str, int]) -> dict[str, np.ndarray]:
        """Bind these lengths, and zeros for all state and scratch, which are returned."""
        kernel = self.kernel
        arrays = {
            name: aligned_zeros(*kernel.shape_of(name, lengths), dtype=kernel.arrays[name].dtype)
            for name in kernel.working
        }
        self.update({**lengths, **arrays})
        return arrays

    def link(self, name: str, callee: Callable[[], None]) -> None:
        """Bind what `Program.call(name)` calls.

        Another kernel is called directly, so `check` it again after binding its arguments anew.
        Any other function is called back in Python, and must not raise.
        """
        if isinstance(callee, Call):
            callee.check()
            function, table = callee._function, callee._table_address
        else:
            function, table = KERNEL_TYPE(lambda _: callee()), 0
        self._linked += [callee, function]
        address = ctypes.cast(cast(Any, function), ctypes.c_void_p).value
        self.update({f"{name} address": address, f"{name} table": table})

    def __call__(self) -> None:
        """Run the kernel."""
        if self._unbound or self._unchecked:
            self.check()
        self._function(self._table_address)

    def check(self) -> None:
        """Raise what a call would, without running the kernel."""
        if self._unbound:
            raise TypeError(f"a kernel cannot run with {sorted(self._unbound)} unbound")
        for name in self._unchecked:
            declared = self.kernel.arrays[name].shape
            shape = tuple(self[each] if isinstance(each, str) else each for each in declared)
            if self.arrays[name].size < math.prod(shape):
                raise TypeError(f"{name!r} has shape {self.arrays[name].shape}, not {shape}")
        self._unchecked.clear()
