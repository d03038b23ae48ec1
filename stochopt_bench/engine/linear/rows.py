"""Traced access to the data and to state vectors, so that no stepper tells dense from sparse."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, Protocol

from stochopt_bench.engine.linear.layout import BLOCK, Layout
from stochopt_bench.lanes import Buffer, Program, Value, fma, where
from stochopt_bench.lanes.memory import Role

_LINE_BYTES = 8 * BLOCK
ACCUMULATORS = 4  # independent sums that it takes to hide the latency of an addition


class Row(NamedTuple):
    """A row of the data."""

    number: Value
    slot: Any = 0  # its place in the batch
    upcoming: Value | None = None  # a later row, to fetch while this one is read


Tile = Sequence[Row]  # rows that are read together, so that each weight is loaded once for all


class At(NamedTuple):
    """One coordinate, or a block of them."""

    start: Value
    width: int
    chain: int | None = 0  # which partial sum it belongs to; None for each in turn
    mask: Value | None = None  # marks the real coordinates of a partly filled block
    penalised: bool = True

    def clean(self, value: Value) -> Value:
        """The value, with zeros in a block's padding."""
        return value if self.mask is None else where(self.mask, value, 0.0)


class Readable(Protocol):
    """What gives a value at each coordinate."""

    def __getitem__(self, at: At) -> Value: ...


class Vector:
    """A number for each coordinate, class and lane."""

    def __init__(self, buffer: Buffer, stride: int) -> None:
        self.buffer, self.stride = buffer, stride

    def __getitem__(self, at: At) -> Value:
        return self.buffer.load(at.start * self.stride, at.width)

    def __setitem__(self, at: At, value: Any) -> None:
        self.buffer.store(at.start * self.stride, value, at.width)


Weights = dict[Vector, list[Value]]  # for each vector, a factor for each row of a tile


class Sum:
    """A running sum over coordinates, in an order that does not depend on the number of lanes."""

    def __init__(self, rows: "Rows", width: int, chains: int = 1) -> None:
        self.result_width = rows.layout.width
        self.parts = [rows.program.variable(0.0, width) for _ in range(chains)]

    def add(self, at: At, a: Any, b: Any) -> None:
        """Add a * b."""
        if at.chain is not None:
            self.parts[at.chain].value = fma(a, b, self.parts[at.chain].value)
            return
        # Rotating needs no unrolling, whose leftover loop would cost a mispredicted branch a row.
        oldest, *others = (part.value for part in self.parts)
        for part, value in zip(self.parts, [*others, fma(a, b, oldest)], strict=True):
            part.value = value

    def total(self) -> Value:
        """The sum for each class and lane."""
        values = [part.value for part in self.parts]
        while len(values) > 1:
            values = [a + b for a, b in zip(values[::2], values[1::2], strict=True)]
        return values[0].fold(width=self.result_width)


class Rows:
    """The rows of a matrix, whatever their storage. Make one with `Rows.of`."""

    tile_size: int
    entry_width: int

    def __init__(self, program: Program, layout: Layout) -> None:
        self.program, self.layout = program, layout
        self.sweep_width = BLOCK if layout.blocked else layout.width
        self._vectors: dict[str, Vector] = {}

    @staticmethod
    def of(program: Program, layout: Layout) -> "Rows":
        """The kind that the layout has."""
        return (SparseRows if layout.sparse else DenseRows)(program, layout)

    def entries(self, tile: Tile, chains: int = 1) -> Iterator[tuple[At, list[Value]]]:
        """Each coordinate that the rows store, with their values there."""
        raise NotImplementedError

    def entries_fetching(
        self, row: Row, following: Row, vectors: Sequence[Vector]
    ) -> Iterator[tuple[At, list[Value]]]:
        """The row's entries. Meanwhile this fetches what the following row needs of the vectors."""
        return self.entries(again([row]))

    def chains(self, vectors: int, rows: int = 1) -> int:
        """How many partial sums each dot product of some rows with some vectors should keep.

        A pack's must not depend on the vectors, which differ with the methods that it holds.
        """
        if self.layout.blocked:
            return max(1, ACCUMULATORS // (vectors * rows))
        return 2 if rows == self.layout.classes == 1 else 1

    def announce(self, index: Value) -> None:
        """Start fetching what is needed to find a row."""
        self.per_row("y").prefetch(index)

    def per_row(self, name: str) -> Buffer:
        """An input with one number for each row."""
        return self.program.buffer(name, ("rows",))

    def vector(self, name: str, role: Role = "input") -> Vector:
        """The kernel's argument `vector NAME`."""
        shape = ("padded", self.layout.classes, self.layout.lanes)
        buffer = self.program.buffer(f"vector {name}", shape, role=role)
        return self._vectors.setdefault(name, Vector(buffer, self.layout.width))

    def target(self, row: Row) -> Value:
        """y as a loss takes it: one-hot if there are classes."""
        y, lanes = self.per_row("y")[row.number], self.layout.lanes
        if self.layout.classes == 1:
            return y
        return (self.program.reals([k // lanes for k in range(self.layout.width)]) == y).real()

    def intercept(self) -> list[At]:
        """The intercept's place, or nothing."""
        index = self.program.integer("whole_blocks") + BLOCK
        return [At(index, self.layout.width, penalised=False)] if self.layout.intercept else []

    def coordinates(self, chains: int = 1) -> Iterator[At]:
        """Every coordinate but the intercept."""
        program, blocked = self.program, self.layout.blocked
        d, stride = program.integer("d"), BLOCK if blocked else 1
        end, start = program.integer("whole_blocks") if blocked else d, program.constant(0)
        if chains > 1:
            unrolled = end & -(chains * stride)
            for j in program.range(start, unrolled, chains * stride):
                for chain in range(chains):
                    yield At(j + chain * stride, self.sweep_width, chain)
            start = unrolled
        for j in program.range(start, end, stride):
            yield At(j, self.sweep_width)
        if blocked:
            yield At(end, BLOCK, chains - 1, program.reals(list(range(BLOCK))) < d - end)

    def everywhere(self) -> Iterator[At]:
        """Every coordinate, then the intercept."""
        yield from self.coordinates()
        yield from self.intercept()

    def tiles(self, start: Any, stop: Value, row_at: Callable[[Value], Row]) -> Iterator[Tile]:
        """The rows at positions from `start` to `stop`."""
        if self.tile_size > 1:
            whole = stop - ((stop - start) & (self.tile_size - 1))
            for first in self.program.range(start, whole, self.tile_size):
                yield [row_at(first + k) for k in range(self.tile_size)]
            start = whole
        for position in self.program.range(start, stop):
            yield [row_at(position)]

    def all_tiles(self) -> Iterator[Tile]:
        """All rows, in order."""
        return self.tiles(0, self.program.integer("rows"), self.row_in_order)

    def row_in_order(self, number: Value) -> Row:
        """A row of a pass over all of them. The processor foresees the next by itself."""
        return Row(number)

    def dots(self, tile: Tile, vectors: Sequence[Readable]) -> list[list[Value]]:
        """[row][vector], without the intercept."""
        chains = self.chains(len(vectors), len(tile))
        sums = [[Sum(self, self.entry_width, chains) for _ in vectors] for _ in tile]
        for at, xs in self.entries(tile, chains):
            for k, vector in enumerate(vectors):
                weight = vector[at]
                for row_sums, x in zip(sums, xs, strict=True):
                    row_sums[k].add(at, weight, x)
        return [[each.total() for each in row_sums] for row_sums in sums]

    def plus_intercept(self, dot: Value, vector: Vector) -> Value:
        """A margin, from the dot product with the other coordinates."""
        return sum((vector[at] for at in self.intercept()), dot)

    def margins(self, tile: Tile, vector: Vector) -> list[Value]:
        """Each row's dot product with the vector, intercept included."""
        return [self.plus_intercept(dot, vector) for (dot,) in self.dots(tile, [vector])]

    def add(
        self, tile: Tile, weights: Weights, intercept: bool = True, fetching: bool = False
    ) -> None:
        """Add a weighted sum of the rows to each vector. Unless `fetching`, it fetches no rows."""
        if not weights:
            return
        for at, xs in self.entries(tile if fetching else again(tile)):
            for vector, each in weights.items():
                vector[at] = combination(vector[at], each, xs)
        for at in self.intercept() if intercept else ():
            for vector, each in weights.items():
                vector[at] = sum(each, vector[at])


def again(tile: Tile) -> Tile:
    """The same rows for another pass, which has nothing more to fetch."""
    return [row._replace(upcoming=None) for row in tile]


def combination(start: Value, weights: Sequence[Any], xs: Sequence[Any]) -> Value:
    """start + the sum of weight * x."""
    for weight, x in zip(weights, xs, strict=True):
        start = fma(weight, x, start)
    return start


class DenseRows(Rows):
    """Rows that store every coordinate."""

    def __init__(self, program: Program, layout: Layout) -> None:
        super().__init__(program, layout)
        self.tile_size = ACCUMULATORS if layout.classes == 1 else 1
        self.entry_width = self.sweep_width
        self.values = program.buffer("values", ("rows", "d"))

    def row_in_order(self, number: Value) -> Row:
        """The processor does not foresee the rows of tiles, which are read side by side."""
        return Row(number, upcoming=number + 2 * self.tile_size)

    def entries(self, tile: Tile, chains: int = 1) -> Iterator[tuple[At, list[Value]]]:
        """A recorded loop over the stored values, which also fetches an upcoming row."""
        d, width = self.program.integer("d"), BLOCK if self.layout.blocked else 1
        starts = [row.number * d for row in tile]
        upcoming = [row.upcoming * d for row in tile if row.upcoming is not None]
        for at in self.coordinates(chains):
            if self.layout.blocked or (chains > 1 and at.chain == 0):
                self._prefetch(upcoming, at.start)
            elif upcoming and chains == 1:  # once for each cache line, as there may be many rows
                with self.program.when((at.start & (BLOCK - 1)) == 0, likely=False):
                    self._prefetch(upcoming, at.start)
            if at.mask is None:
                yield at, [self.values.load(start + at.start, width) for start in starts]
            else:
                yield at, [self.values.load_where(start + at.start, at.mask) for start in starts]
        self._prefetch(upcoming, d - 1)

    def _prefetch(self, starts: list[Value], column: Value) -> None:
        for start in starts:
            self.values.prefetch(start + column)


class SparseRows(Rows):
    """Rows in CSR, with no column stored twice."""

    tile_size = 1

    def __init__(self, program: Program, layout: Layout) -> None:
        super().__init__(program, layout)
        self.entry_width = layout.width
        assert layout.sparse
        self.values = None if layout.sparse.all_ones else program.buffer("values", ("nonzeros",))
        self.columns = program.buffer("columns", ("nonzeros",), layout.sparse.columns)
        self.starts = program.buffer("row_starts", ("row_bounds",), layout.sparse.row_starts)

    def announce(self, index: Value) -> None:
        """Its target and where it starts."""
        super().announce(index)
        self.starts.prefetch(index)

    def entries(self, tile: Tile, chains: int = 1) -> Iterator[tuple[At, list[Value]]]:
        """A recorded loop over the stored values, which also fetches an upcoming row."""
        (row,) = tile
        if row.upcoming is not None:
            self._prefetch(self.starts[row.upcoming])
        for k in self.program.range(self.starts[row.number], self.starts[row.number + 1]):
            yield self._entry(k)

    def entries_fetching(
        self, row: Row, following: Row, vectors: Sequence[Vector]
    ) -> Iterator[tuple[At, list[Value]]]:
        """One column of the following row for each of this one."""
        first, last = self.starts[row.number], self.program.integer("nonzeros") - 1
        shift, width = self.starts[following.number] - first, self.layout.width
        for k in self.program.range(first, self.starts[row.number + 1]):
            yield self._entry(k)
            column = self.columns[where(k + shift < last, k + shift, last)]
            for vector, line in product(vectors, range(0, width, BLOCK)):
                vector.buffer.prefetch(column * width + line)

    def _entry(self, k: Value) -> tuple[At, list[Value]]:
        value = self.values[k] if self.values else self.program.number(1.0)
        return At(self.columns[k], self.entry_width, None), [value]

    def _prefetch(self, first: Value) -> None:
        """As many entries as a typical row has. A fixed length keeps the branch predictable."""
        stride = 2 * BLOCK if self.values else _LINE_BYTES // self.columns.itemsize
        for k in self.program.range(0, self.program.integer("typical") + stride, stride):
            self.columns.prefetch(first + k)
            if self.values:
                self.values.prefetch(first + k)
                self.values.prefetch(first + k + BLOCK)
