"""Lazy steps on long dense rows, in blocks that share each load and store of the vectors.

The iterates are those of single steps, as (v + c·row)·other = v·other + c·(row·other). A block's
margins are all taken at once, and each is then corrected for the earlier rows by their products
with its own, which all lanes share. The rows are added to the vectors when the block ends.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.lazy import LazyStepper
from stochopt_bench.engine.linear.plan import LinearPlan
from stochopt_bench.engine.linear.rows import BLOCK, Row, Rows, Sum, Tile, Vector, Weights
from stochopt_bench.lanes import Program, Value, Variable, fma, where
from stochopt_bench.lanes.kernel import has_wide_registers, register_lanes

_STEPS = 4  # in a block


class LazyBlockStepper(LazyStepper):
    """Each of its lists moves up by one place at every step."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        super().__init__(program, plan)

        def zeros() -> list[Variable]:
            return [program.variable(0.0, plan.layout.width) for _ in range(_STEPS)]

        # The last rows, and their weights in each vector, which are 0 once they have been added.
        self.late_rows = [program.variable(0) for _ in range(_STEPS)]
        self.late_weights = {vector: zeros() for vector in (self.w, self.mean) if vector}
        # Of the block's remaining rows: their number, and their products with vectors and rows.
        self.remaining = program.variable(0)
        self.coming_dots = {vector: zeros() for vector in self.read}
        self.overlaps = {pair: program.variable(0.0) for pair in combinations(range(_STEPS), 2)}

    def dots(self, tile: Tile) -> list[list[Value]]:
        """They were found with the row's block, unless the vectors have been settled since."""
        with self.program.when(self.remaining.value <= 0, likely=False):
            self._begin_block(self.program.counter("position").value)
        return [[self.coming_dots[vector][0].value for vector in self.read]]

    def add_rows(self, batch: Batch, tile: Tile, weights: Weights) -> None:
        """Correct the rest of the block for this row. After its last row, begin the next."""
        _push(self.late_rows, tile[0].number)
        for vector, (weight,) in weights.items():
            _push(self.late_weights[vector], weight)
            for k, dot in enumerate(self.coming_dots[vector][1:], 1):
                dot.value = fma(weight, self.overlaps[0, k].value, dot.value)
        for dots in self.coming_dots.values():
            _push(dots, dots[-1].value)
        for j, k in combinations(range(_STEPS - 1), 2):
            self.overlaps[j, k].value = self.overlaps[j + 1, k + 1].value
        self.remaining.value -= 1
        with self.program.when(self.remaining.value <= 0):
            # Each of the two passes fetches half of the block after the next.
            self._add_late_rows(list(weights), self._numbers(batch.stop + _STEPS)[::2])
            self._begin_block(batch.stop)

    def _numbers(self, position: Value) -> list[Value]:
        """Those of the rows in the block at this position of the stream."""
        batch = Batch(self.rows, position, single=True)
        return [batch.row(position + k).number for k in range(_STEPS)]

    def _add_late_rows(self, vectors: list[Vector], upcoming: Sequence[Value] = ()) -> None:
        numbers = [each.value for each in self.late_rows]
        for tile, group in self._passes(numbers, vectors, upcoming):
            weights = {v: [self.late_weights[v][row.slot].value for row in tile] for v in group}
            self.rows.add(tile, weights, intercept=False, fetching=True)
        for weight in (each for vector in vectors for each in self.late_weights[vector]):
            weight.value = 0.0

    def _begin_block(self, position: Value) -> None:
        numbers, upcoming = self._numbers(position), self._numbers(position + _STEPS)[1::2]
        for tile, group in self._passes(numbers, self.read, upcoming):
            for row, dots in zip(tile, self.rows.dots(tile, group), strict=True):
                for vector, dot in zip(group, dots, strict=True):
                    self.coming_dots[vector][row.slot].value = dot
        along = Rows.of(self.program, replace(self.plan.layout, lanes=1, classes=1, blocked=True))
        sums = {pair: Sum(along, BLOCK) for pair in self.overlaps}
        for at, xs in along.entries(list(map(Row, numbers))):
            for (j, k), total in sums.items():
                total.add(at, xs[j], xs[k])
        for pair, total in sums.items():
            self.overlaps[pair].value = total.total()
        self.remaining.value = _STEPS

    def _passes(
        self, numbers: list[Value], vectors: list[Vector], upcoming: Sequence[Value]
    ) -> Iterator[tuple[Tile, list[Vector]]]:
        """As many rows and vectors at a time as fit in registers. The first pass also fetches."""
        registers = 24 if has_wide_registers() else 12
        values = registers // math.ceil(self.plan.layout.width / register_lanes())
        rows = _STEPS if values >= _STEPS else _STEPS // 2
        size = max(1, values // rows)
        for first, start in product(range(0, len(vectors), size), range(0, _STEPS, rows)):
            tile = [Row(numbers[slot], slot) for slot in range(start, start + rows)]
            for k, number in enumerate(upcoming if first == start == 0 else ()):
                tile[k] = tile[k]._replace(upcoming=number)
            yield tile, vectors[first : first + size]

    def fold_in(self, chosen: Value | bool) -> None:
        """The late rows and the coming dot products belong to the old v, so they change too."""
        self._add_late_rows(list(self.late_weights))
        for dots in zip(*(self.coming_dots[part] for part in self.parts_of_w()), strict=True):
            held = [dot.value for dot in dots]
            dots[0].value = where(chosen, self.combine(held), held[0])
        super().fold_in(chosen)

    def settle(self) -> None:
        """End the block, since others may now change the vectors."""
        super().settle()
        self.remaining.value = 0


def _push(variables: Sequence[Variable], newest: Value) -> None:
    values = [*(each.value for each in variables[1:]), newest]
    for variable, value in zip(variables, values, strict=True):
        variable.value = value
