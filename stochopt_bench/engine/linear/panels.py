"""Traced products of the data's rows with a panel: several points, as [weight][class][lane].

A tile of rows meets a strip of the panel's classes and lanes at a time, so that all their sums
stay in registers. Each sum takes its row's entries in order, whatever the tile and the lane.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from stochopt_bench.engine.linear.storage import SparseFormat
from stochopt_bench.lanes import Buffer, Program, Value, fma, where
from stochopt_bench.lanes.kernel import has_wide_registers, register_lanes

_LINE = 8  # float64 values in a cache line
_MOST_LINES = 4  # that are fetched of one weight; the processor foresees any others
_ENTRIES_AHEAD = 256  # of sparse rows, which are fetched this long before they are read


def least(a: Value, b: Value) -> Value:
    """The smaller of two integers."""
    return where(a < b, a, b)


@dataclass(frozen=True)
class PanelLayout:
    """The shapes and storage that a pass over the data is traced for."""

    lanes: int
    classes: int
    intercept: bool  # it is the last weight
    sparse: SparseFormat | None  # None for dense rows
    outgrows_cache: bool = False  # a panel does, so that sparse rows fetch their weights ahead

    @property
    def width(self) -> int:
        """The numbers that a panel holds for each weight."""
        return self.classes * self.lanes


class Piece(NamedTuple):
    """Some consecutive classes and lanes."""

    offset: Any
    width: int


class Numbers(NamedTuple):
    """A matrix within a buffer, such as a panel."""

    buffer: Buffer
    start: Any
    width: int

    def load(self, row: Any, piece: Piece) -> Value:
        """Part of a row."""
        return self.buffer.load(self.start + piece.offset + row * self.width, piece.width)

    def store(self, row: Any, piece: Piece, value: Any) -> None:
        """Set part of a row."""
        self.buffer.store(self.start + piece.offset + row * self.width, value, piece.width)

    def prefetch(self, row: Value) -> None:
        """Start to bring a row into the cache."""
        for line in range(0, min(self.width, _MOST_LINES * _LINE), _LINE):
            self.buffer.prefetch(self.start + row * self.width + line)


# A column, and the values that some of a tile's rows have there, by their place in the tile.
Entries = tuple[Value, dict[int, Value]]


class Tiles:
    """The rows of a matrix, whatever their storage. Make one with `Tiles.of`."""

    size: int  # the rows of a tile
    strip_registers: int

    def __init__(self, program: Program, layout: PanelLayout) -> None:
        self.program, self.layout = program, layout
        self.registers = -(-layout.width // register_lanes())

    @staticmethod
    def of(program: Program, layout: PanelLayout) -> "Tiles":
        """The kind that the layout has."""
        return (SparseTiles if layout.sparse else DenseTiles)(program, layout)

    def entries(self, rows: Sequence[Value], panel: Numbers) -> Iterator[Entries]:
        """A recorded loop over all that these rows store."""
        raise NotImplementedError

    def _tile(self, first: Value) -> list[Value]:
        """The rows from this position on. Past the end, the last one is repeated."""
        last = self.program.integer("rows") - 1
        return [least(first + k, last) for k in range(self.size)]

    def _strips(self) -> Iterator[list[Piece]]:
        """Each piece of a strip fills one register."""
        lanes, width = register_lanes(), self.layout.width
        step = self.strip_registers * lanes
        if whole := width // step * step:
            for start in self.program.range(0, whole, step):
                yield [Piece(start + offset, lanes) for offset in range(0, step, lanes)]
        if whole < width:
            yield [Piece(start, min(lanes, width - start)) for start in range(whole, width, lanes)]

    def multiply(self, first: Value, panel: Numbers, margins: Numbers) -> None:
        """Set the margins of the tile that begins at this position."""
        program, rows = self.program, self._tile(first)
        for strip in self._strips():
            sums = {
                piece: [program.variable(self._intercept(panel, piece), piece.width) for _ in rows]
                for piece in strip
            }
            for column, values in self.entries(rows, panel):
                weights = {piece: panel.load(column, piece) for piece in strip}
                for k, x in values.items():
                    for piece in strip:
                        sums[piece][k].value = fma(weights[piece], x, sums[piece][k].value)
            for piece in strip:
                for k, total in enumerate(sums[piece]):
                    margins.store(k, piece, total.value)

    def _intercept(self, panel: Numbers, piece: Piece) -> Value | float:
        return panel.load(self.program.integer("d"), piece) if self.layout.intercept else 0.0

    def add(self, first: Value, slopes: Numbers, panel: Numbers) -> None:
        """Add to the panel each row of the tile that begins at this position, times its slope."""
        rows = self._tile(first)
        for strip in self._strips():
            factors = {piece: [slopes.load(k, piece) for k in range(self.size)] for piece in strip}
            for column, values in self._with_ones(rows, panel):
                totals = {piece: panel.load(column, piece) for piece in strip}
                for k, x in values.items():
                    for piece in strip:
                        totals[piece] = fma(factors[piece][k], x, totals[piece])
                for piece in strip:
                    panel.store(column, piece, totals[piece])

    def _with_ones(self, rows: Sequence[Value], panel: Numbers) -> Iterator[Entries]:
        yield from self.entries(rows, panel)
        if self.layout.intercept:
            one = self.program.number(1.0)
            yield self.program.integer("d"), dict.fromkeys(range(len(rows)), one)


class DenseTiles(Tiles):
    """Rows that store every column, so that one load of a weight serves the whole tile."""

    def __init__(self, program: Program, layout: PanelLayout) -> None:
        super().__init__(program, layout)
        self.values = program.buffer("values", ("rows", "d"))
        # The sums take 24 of AVX-512's 32 registers, or 12 of the 16 that others have.
        if has_wide_registers():
            self.strip_registers, self.size = (3, 8) if self.registers % 3 == 0 else (4, 6)
        else:
            self.strip_registers, self.size = (3, 4) if self.registers % 2 else (2, 6)

    def entries(self, rows: Sequence[Value], panel: Numbers) -> Iterator[Entries]:
        """Meanwhile this fetches the next tile."""
        d = self.program.integer("d")
        starts = [row * d for row in rows]
        for column in self.program.range(0, d):
            self.values.prefetch(starts[-1] + d + column * self.size)
            yield column, {k: self.values[start + column] for k, start in enumerate(starts)}


class SparseTiles(Tiles):
    """Rows in CSR, which advance side by side. They are fastest if neighbours are equally long."""

    def __init__(self, program: Program, layout: PanelLayout) -> None:
        super().__init__(program, layout)
        assert layout.sparse
        self.values = None if layout.sparse.all_ones else program.buffer("values", ("nonzeros",))
        self.columns = program.buffer("columns", ("nonzeros",), layout.sparse.columns)
        self.starts = program.buffer("row_starts", ("row_bounds",), layout.sparse.row_starts)
        self.strip_registers = min(self.registers, 6)
        self.size = min(4, 8 // self.strip_registers)  # eight sums hide the latency of each

    def entries(self, rows: Sequence[Value], panel: Numbers) -> Iterator[Entries]:
        """As many of each row as the shortest has, and then each row's others."""
        starts, ends = ([self.starts[row + k] for row in rows] for k in (0, 1))
        shortest = reduce(least, (end - start for start, end in zip(starts, ends, strict=True)))
        to_next_tile = least(ends[-1] - starts[0], self.program.integer("nonzeros") - ends[-1])
        for entry in self.program.range(0, shortest):
            if self.values:  # columns alone are few enough bytes for the processor to keep up
                for stored in (self.columns, self.values):
                    stored.prefetch(ends[-1] + _ENTRIES_AHEAD + entry * self.size)
            for k, start in enumerate(starts):
                if self.layout.outgrows_cache:
                    panel.prefetch(self.columns[start + entry + to_next_tile])
                yield self._entry(k, start + entry)
        for k, (start, end) in enumerate(zip(starts, ends, strict=True)):
            for place in self.program.range(start + shortest, end):
                yield self._entry(k, place)

    def _entry(self, k: int, place: Value) -> Entries:
        value = self.values[place] if self.values else self.program.number(1.0)
        return self.columns[place], {k: value}
