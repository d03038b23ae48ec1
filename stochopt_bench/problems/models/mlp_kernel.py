"""The MLP's forward pass and backpropagation, traced into one kernel.

All three matrix products of a layer have one form, out[i, :] = sum over k of a[i, k] * b[k, :], so
`_product` serves them all. It keeps a tile of `out` in registers, and adds in the order of k, so
the bits do not depend on the tile's size. A library's routine would spend longer on packing its
operands than these small products take, and could not skip the zeros of sparse rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from stochopt_bench.lanes import Buffer, Program, Value, fma, where
from stochopt_bench.lanes.kernel import Kernel, has_wide_registers
from stochopt_bench.lanes.value import FLOAT64, register_width
from stochopt_bench.problems.losses import Loss
from stochopt_bench.problems.models.model import SLACK
from stochopt_bench.user_code import is_built_in_module

CHUNK = 64  # rows that go through the layers together
_TILE_ROWS = 4
_CACHE_LINE = 64  # bytes


class Activation(NamedTuple):
    """A function, and the chain rule through it in terms of its output h."""

    forward: Callable[[Any], Any]
    backward: Callable[[Any, Any], Any]


ACTIVATIONS = {
    "relu": Activation(lambda z: np.maximum(z, 0.0), lambda h, delta: where(h > 0.0, delta, 0.0)),
    "tanh": Activation(np.tanh, lambda h, delta: delta * (1.0 - h * h)),
}


@dataclass(frozen=True)
class Architecture:
    """All that selects a kernel."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    activation: str
    dtype: np.dtype
    row_starts: np.dtype | None  # the type of CSR's row pointer; None for dense rows
    loss: Loss
    loss_code: str  # a user's loss may read a variable that has changed since it was last traced
    weighted: bool
    with_value: bool  # a step seldom reads the loss itself


def loss_code(loss: Loss, classes: int) -> str:
    """What a loss traces to now. A built-in one never changes, so it needs no tracing."""
    if is_built_in_module(getattr(loss.value, "__module__", "")):
        return ""
    program = Program(1)
    z, y = (program.buffer(name, (classes,)).load(0, classes) for name in ("z", "y"))
    results = program.buffer("results", (classes,))
    for function in (loss.value, loss.slope):
        results.store(0, program.number(function(z, y)))
    return program.finish()


@lru_cache(maxsize=64)
def mlp_kernel(architecture: Architecture, with_gradient: bool) -> Kernel:
    """Answers a `Query`. Without the gradient, it also writes each row's `outputs`."""
    program = Program(1)
    _Passes(program, architecture).trace(with_gradient)
    return Kernel(program)


class _Matrix(NamedTuple):
    """Rows that lie `stride` apart in a buffer."""

    buffer: Buffer
    stride: int
    offset: int = 0

    def load(self, row: Any, column: Any, width: int = 1) -> Value:
        """A whole register. What lies beyond `width` is computed on, but never stored."""
        return self.buffer.load(self.offset + row * self.stride + column, register_width(width))

    def store(self, row: Any, column: Any, width: int, value: Value) -> None:
        exact = value if value.width == width else value.pick(range(width))
        self.buffer.store(self.offset + row * self.stride + column, exact)


class _Layer(NamedTuple):
    """The biases are the row after the last of the weights."""

    inputs: int
    outputs: int
    offset: int  # in w

    def within(self, vector: Buffer) -> _Matrix:
        return _Matrix(vector, self.outputs, self.offset)


class _Passes:
    def __init__(self, program: Program, architecture: Architecture) -> None:
        self.program, self.architecture = program, architecture
        sizes, dtype = architecture.sizes, architecture.dtype
        offsets = list(accumulate(((a + 1) * b for a, b in pairwise(sizes)), initial=0))
        self.layers = [
            _Layer(*pair, at) for pair, at in zip(pairwise(sizes), offsets, strict=False)
        ]
        self.length = offsets[-1] + SLACK
        self.w = program.buffer("w", (self.length,), dtype)
        self.rows = program.buffer("rows", ("most_rows",), np.int32)
        self.count = program.buffer("batch_size", (1,), np.int64)[0]
        self.sparse = architecture.row_starts is not None
        self.activation = ACTIVATIONS[architecture.activation]
        self.line = _CACHE_LINE // dtype.itemsize
        # A tile takes half of the vector registers: 32 of 64 bytes, or else 16 of 32.
        self.widest = self.line * (4 if has_wide_registers() else 1)

    def _scratch(self, name: str, rows: int, columns: int) -> _Matrix:
        stride = -(-columns // self.line) * self.line
        buffer = self.program.buffer(name, (rows, stride), self.architecture.dtype, "scratch")
        return _Matrix(buffer, stride)

    def _activations(self, k: int) -> _Matrix:
        """What goes into layer k; after the last layer, the outputs."""
        return self._scratch(f"activations {k}", CHUNK, self.architecture.sizes[k])

    def _deltas(self, k: int) -> _Matrix:
        """The loss's derivatives in what layer k gives, before its activation."""
        return self._scratch(f"deltas {k}", CHUNK, self.layers[k].outputs)

    def trace(self, with_gradient: bool) -> None:
        program, total = self.program, self.program.variable(0.0)
        numbers = range(len(self.layers))
        if with_gradient:
            self._prepare_backward()
        for first in program.range(0, self.count, CHUNK):
            size = where(self.count - first < CHUNK, self.count - first, CHUNK)
            for k in numbers:
                self._forward(k, first, size)
            for i in program.range(0, size):
                total.value += self._row_loss(first, i, with_gradient)
            for k in reversed(numbers) if with_gradient else ():
                self._backward(k, first, size)
        program.buffer("value", (1,)).store(0, total.value / self.count)

    # Matrix products

    def _columns(self, count: int) -> Iterator[tuple[Any, int]]:
        """The first column and the width of each tile across a matrix."""
        done = count // self.widest * self.widest
        if done:
            for column in self.program.range(0, done, self.widest):
                yield column, self.widest
        while rest := count - done:
            width = rest if rest <= self.line else 1 << (rest.bit_length() - 1)
            yield done, width
            done += width

    def _product(
        self,
        starts: list[Any],
        a: Callable[[int, Value], Value],
        b: Callable[[Value], Value],
        terms: Any,
    ) -> list[Value]:
        """starts[i] + the sum over k < terms of a(i, k) * b(k), for each row i of a tile."""
        sums = [self.program.variable(start) for start in starts]
        for k in self.program.range(0, terms):
            across = b(k)
            for i, total in enumerate(sums):
                total.value = fma(a(i, k), across, total.value)
        return [total.value for total in sums]

    def _times(
        self, left: _Matrix, right: _Matrix, terms: int, columns: int, size: Value, biased: bool
    ) -> Iterator[tuple[Value, Any, int, Value]]:
        """Each piece of left @ right, with its row, column and width.

        The last tile may run past `size`, into rows of scratch that nothing reads.
        """
        for column, width in self._columns(columns):
            start = right.load(terms, column, width) if biased else self._zeros(width)
            for top in self.program.range(0, size, _TILE_ROWS):
                tile = self._product(
                    [start] * _TILE_ROWS,
                    lambda i, k: left.load(top + i, k),  # noqa: B023
                    lambda k: right.load(k, column, width),  # noqa: B023
                    terms,
                )
                for i, piece in enumerate(tile):
                    yield top + i, column, width, piece

    def _zeros(self, width: int) -> Value:
        return self.program.number(0.0).cast(self.w.element).widen(register_width(width))

    # Forward

    def _csr(self) -> tuple[Buffer, Buffer, Buffer]:
        program = self.program
        starts = program.buffer("row_starts", ("n",), self.architecture.row_starts)
        return (
            starts,
            program.buffer("columns", ("nnz",), np.int32),
            program.buffer("values", ("nnz",)),
        )

    def _entries(self, place: Value) -> Iterator[tuple[Value, Value]]:
        """The column and value of each nonzero of the sparse row at this place in the batch."""
        (starts, columns, values), row = self._csr(), self.rows[place]
        for entry in self.program.range(starts[row], starts[row + 1]):
            yield columns[entry], values[entry].cast(self.w.element)

    def _prefetch_sparse(self, first: Value, size: Value) -> None:
        """Ask for the head of every row at once, so that the waits for memory overlap."""
        starts, columns, values = self._csr()
        for i in self.program.range(0, size):
            row = self.rows[first + i]
            self.program.buffer("y", ("n",)).prefetch(row)
            for ahead in (0, 8, 16):
                columns.prefetch(starts[row] + ahead)
                values.prefetch(starts[row] + ahead)

    def _gather(self, first: Value, size: Value) -> None:
        """Copy a chunk's dense rows side by side, in the weights' type."""
        d, inputs = self.layers[0].inputs, self._activations(0)
        values = self.program.buffer("values", ("n", d))
        for i in self.program.range(0, size):
            start = self.rows[first + i] * d
            upcoming = self.rows[where(first + i + 2 < self.count, first + i + 2, first)] * d
            for column, width in self._columns(d):
                for line in range(0, width, _CACHE_LINE // 8):
                    values.prefetch(upcoming + column + line)
                inputs.store(i, column, width, values.load(start + column, width))

    def _sparse_times(
        self, weights: _Matrix, first: Value, size: Value
    ) -> Iterator[tuple[Value, Any, int, Value]]:
        """What `_times` gives, for a chunk of sparse rows."""
        layer = self.layers[0]
        self._prefetch_sparse(first, size)
        for i in self.program.range(0, size):
            for column, width in self._columns(layer.outputs):
                total = self.program.variable(weights.load(layer.inputs, column, width))
                for k, x in self._entries(first + i):
                    total.value = fma(x, weights.load(k, column, width), total.value)
                yield i, column, width, total.value

    def _forward(self, k: int, first: Value, size: Value) -> None:
        layer, is_last = self.layers[k], k == len(self.layers) - 1
        weights = layer.within(self.w)
        if k == 0 and self.sparse:
            pieces = self._sparse_times(weights, first, size)
        else:
            if k == 0:
                self._gather(first, size)
            inputs = self._activations(k)
            pieces = self._times(inputs, weights, layer.inputs, layer.outputs, size, biased=True)
        for i, column, _, z in pieces:
            h = z if is_last else self.activation.forward(z)
            self._activations(k + 1).store(i, column, h.width, h)

    def _row_loss(self, first: Value, i: Value, with_gradient: bool) -> Value:
        """The loss of one row, in float64. It also leaves the row's deltas, or its outputs."""
        program, loss, last = self.program, self.architecture.loss, len(self.layers) - 1
        row, classes = self.rows[first + i], self.layers[last].outputs
        outputs = self._activations(last + 1)
        z = outputs.buffer.load(i * outputs.stride, classes).cast(FLOAT64)
        y: Any = program.buffer("y", ("n",))[row]
        if classes > 1:
            y = (program.reals(list(range(classes))) == y).real()
        weight = program.buffer("sample_weight", ("n",))[row] if self.architecture.weighted else 1.0
        if with_gradient:
            slope = program.number(loss.slope(z, y)).widen(classes) * (weight / self.count)
            self._deltas(last).store(i, 0, classes, slope)
        else:
            kept = program.buffer("outputs", ("most_rows", classes), role="scratch")
            kept.store((first + i) * classes, z)
        return program.number(loss.value(z, y) if self.architecture.with_value else 0.0) * weight

    # Backward

    def _transposed(self, k: int) -> _Matrix:
        layer = self.layers[k]
        return self._scratch(f"transposed {k}", layer.outputs, layer.inputs)

    def _prepare_backward(self) -> None:
        program = self.program
        self.gradient = program.buffer("gradient", (self.length,), self.architecture.dtype)
        for k, layer in enumerate(self.layers[1:], 1):
            for i in program.range(0, layer.inputs):
                for j in program.range(0, layer.outputs):
                    self._transposed(k).store(j, i, 1, layer.within(self.w).load(i, j))
        if self.sparse:
            for place in program.range(0, self.layers[0].inputs * self.layers[0].outputs, SLACK):
                self.gradient.store(place, 0.0, SLACK)

    def _backward(self, k: int, first: Value, size: Value) -> None:
        layer, deltas = self.layers[k], self._deltas(k)
        gradient = layer.within(self.gradient)
        self._add_rows(gradient, layer.inputs, 1, lambda _, i: 1.0, k, first, size)  # the biases
        if k == 0 and self.sparse:
            for i in self.program.range(0, size):
                for column, width in self._columns(layer.outputs):
                    delta = deltas.load(i, column, width)
                    for j, x in self._entries(first + i):
                        gradient.store(
                            j, column, width, fma(x, delta, gradient.load(j, column, width))
                        )
            return
        inputs, whole = self._activations(k), layer.inputs // _TILE_ROWS * _TILE_ROWS

        def add_tile(top: Any, height: int) -> None:
            self._add_rows(
                gradient, top, height, lambda j, i: inputs.load(i, top + j), k, first, size
            )

        for top in self.program.range(0, whole, _TILE_ROWS):
            add_tile(top, _TILE_ROWS)
        if whole < layer.inputs:
            add_tile(whole, layer.inputs - whole)
        if k > 0:
            pieces = self._times(
                deltas, self._transposed(k), layer.outputs, layer.inputs, size, biased=False
            )
            for i, column, width, piece in pieces:
                delta = self.activation.backward(inputs.load(i, column, width), piece)
                self._deltas(k - 1).store(i, column, delta.width, delta)

    def _add_rows(
        self,
        gradient: _Matrix,
        top: Any,
        height: int,
        inputs: Callable[[int, Value], Any],
        k: int,
        first: Value,
        size: Value,
    ) -> None:
        """Add a chunk's inputs.T @ deltas to rows of layer k's gradient. The first sets them."""
        deltas = self._deltas(k)
        for column, width in self._columns(self.layers[k].outputs):
            starts = [self.program.variable(self._zeros(width)) for _ in range(height)]
            with self.program.when(first > 0):
                for j, start in enumerate(starts):
                    start.value = gradient.load(top + j, column, width)
            tile = self._product(
                [start.value for start in starts],
                inputs,
                lambda i: deltas.load(i, column, width),  # noqa: B023
                size,
            )
            for j, piece in enumerate(tile):
                gradient.store(top + j, column, width, piece)
