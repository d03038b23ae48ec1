"""What the steppers share. A stepper owns w: it reads margins from it and applies each move."""

from collections.abc import Iterator, Sequence
from typing import Any

from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.plan import LinearPlan
from stochopt_bench.engine.linear.rows import At, Readable, Row, Rows, Sum, Tile, Vector, again
from stochopt_bench.engine.stages import Step
from stochopt_bench.lanes import Program, Value
from stochopt_bench.lanes.expression import Reduction
from stochopt_bench.plugins.parts import Terms

Margins = dict[str, list[Value]]  # of each row of a tile, at "w" and at each anchor


class Stepper:
    """Traces the parts of a step that depend on how w is held."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        self.program, self.plan, estimator = program, plan, plan.estimator
        self.rows = rows = Rows.of(program, plan.layout)
        self.t = program.counter("t")  # steps completed
        self.w = self.vector("w")
        self.mean = None
        if estimator.has_mean:  # a full gradient is used at once, and need not be remembered
            self.mean = rows.vector("mean", "state" if estimator.queries else "scratch")
        self.anchors = {
            point: self.vector(point)
            for point in estimator.points.values()
            if point.startswith("anchor") and not (point == "anchor" and plan.keeps_anchor_slopes)
        }
        self.read: list[Any] = [*self.parts_of_w(), *self.anchors.values()]
        # On dense rows, one pass both updates w and takes the next row's dot products.
        self.fused = plan.reads_ahead
        self._carried = [program.variable(0.0, plan.layout.width) for _ in self.read]
        self._carrying = program.variable(False)

    # What each stepper decides

    def parts_of_w(self) -> list[Readable]:
        """The vectors that `combine` makes w of."""
        return [self.w]

    def combine(self, parts: list[Value]) -> Value:
        """w at a coordinate or along a row, given the same of its parts."""
        return parts[0]

    def collect(self, batch: Batch, tile: Tile, margins: list[Value], terms: list[Terms]) -> None:
        """Take in some rows of the batch, leaving w as it is."""
        raise NotImplementedError

    def measure(self, step: Step, totals: Sequence[Reduction]) -> None:
        """Before any row is collected, make known these totals, which do not read the estimate."""
        raise NotImplementedError

    def move(self, step: Step, batch: Batch | None) -> None:
        """Step along the estimate; without a batch, along the mean alone."""
        raise NotImplementedError

    def decay_mean(self, factor: Value) -> None:
        """Multiply the mean by a number for each lane."""
        assert self.mean
        for at in self.rows.everywhere():
            self.mean[at] = factor * self.mean[at]

    def settle(self) -> None:
        """Make each vector hold its own value, so that others may read or replace it."""
        self._carrying.value = False

    # What they share

    def vector(self, name: str) -> Vector:
        """The vector that an update's input of this name is kept in."""
        return self.rows.vector(name, "scratch" if name == "start" else "state")

    def clear(self, vector: Vector, batch: Batch) -> None:
        """Set to zero a vector that holds a sum of the batch's rows."""
        if self.plan.has_sparse_batches:
            for tile in map(again, batch.tiles()):
                for at, _ in self.rows.entries(tile):
                    vector[at] = 0.0
        else:
            for at in self.rows.coordinates():
                vector[at] = 0.0
        for at in self.rows.intercept():
            vector[at] = 0.0

    def output(self, at: At) -> Value:
        """The reported point, read without settling."""
        if self.plan.rule.output != "w":
            return self.vector(self.plan.output_vector)[at]
        if not at.penalised:  # an intercept is held as it is
            return self.w[at]
        return self.combine([part[at] for part in self.parts_of_w()])

    def dots(self, tile: Tile) -> list[list[Value]]:
        """Each row's dot products with the vectors in `read`."""
        if not self.fused:
            return self.rows.dots(tile, self.read)
        with self.program.when(~self._carrying.value, likely=False):
            self.carry(self.rows.dots(tile, self.read)[0])
        return [[each.value for each in self._carried]]

    def margins(self, tile: Tile) -> Margins:
        """Each row's dot product with w and with each anchor."""
        dots = self.dots(tile)
        margins = {"w": [self.rows.plus_intercept(self.combine(each), self.w) for each in dots]}
        first_anchor = len(self.read) - len(self.anchors)
        for k, (point, anchor) in enumerate(self.anchors.items(), first_anchor):
            margins[point] = [self.rows.plus_intercept(each[k], anchor) for each in dots]
        return margins

    def carry(self, dots: list[Value]) -> None:
        """Keep the next row's dot products with the vectors in `read`."""
        for variable, dot in zip(self._carried, dots, strict=True):
            variable.value = dot
        self._carrying.value = True

    def fused_pass(
        self, row: Row, following: Row
    ) -> Iterator[tuple[At, Value, dict[Vector, Value]]]:
        """Visit a dense row. The caller puts new values in the dict, and this stores them."""
        chains = self.rows.chains(len(self.read))
        sums = [Sum(self.rows, self.rows.entry_width, chains) for _ in self.read]
        for at, (x, next_x) in self.rows.entries([*again([row]), following], chains):
            new: dict[Vector, Value] = {}
            yield at, x, new
            for vector, value in new.items():
                vector[at] = value
            for vector, total in zip(self.read, sums, strict=True):
                total.add(at, new[vector] if vector in new else vector[at], next_x)
        self.carry([total.total() for total in sums])
