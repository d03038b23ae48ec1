"""The kernel that takes one pass over the data, and measures several panels of points in it."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from stochopt_bench.engine.linear.panels import Numbers, PanelLayout, Piece, Tiles, least
from stochopt_bench.lanes import NotTraceable, Program, Value
from stochopt_bench.lanes.kernel import Kernel
from stochopt_bench.lanes.logarithms import MOST_TERMS, ShortSum
from stochopt_bench.metrics import Metric
from stochopt_bench.plugins.diagnostics import blaming
from stochopt_bench.problems import Loss

GROUP_ROWS = MOST_TERMS  # a whole number of tiles
_PLAIN_TERMS = 8  # of the penalty, which are added up before their sum is compensated


@dataclass(frozen=True)
class Pass:
    """What selects the kernel of one pass over some rows."""

    identity: str  # of the code of the loss and the metrics
    layout: PanelLayout
    with_objective: bool
    with_gradient: bool
    weighted: bool
    metrics: tuple[Metric, ...] = field(compare=False)
    loss: Loss = field(compare=False)


class _CompensatedSum:
    """Kahan's sum, in two rows of memory. A plain one would raise the rounding floor 100 times."""

    def __init__(self, memory: Numbers) -> None:
        self._memory, self._whole = memory, Piece(0, memory.width)

    def add(self, term: Value) -> None:
        before = self._memory.load(0, self._whole)
        term = term - self._memory.load(1, self._whole)
        total = before + term
        self._memory.store(0, self._whole, total)
        self._memory.store(1, self._whole, (total - before) - term)


def _row_terms(program: Program, plan: Pass, z: Value, y: Value) -> list[Value]:
    """What one row adds to each sum: the metrics', and then the objective's."""
    loss, terms = plan.loss, []
    for metric in plan.metrics:
        with blaming(metric.function):
            term = program.number(metric.of_row(z, y, loss))
            if term.width > program.lanes:
                raise NotTraceable(
                    "it must give one number for a row, but gives one for each class. Combine "
                    "them, as with .sum(axis=-1, keepdims=True)"
                )
            terms.append(term)
    if plan.with_objective:
        with blaming(loss.value):
            terms.append(program.number(loss.value(z, y)))
    return terms


def _weighted(term: Value, weight: Value | None) -> Value:
    return term if weight is None else term * weight


class _Tracer:
    """Writes the kernel of a pass. The rows of a block stay in the cache for all the panels."""

    def __init__(self, plan: Pass) -> None:
        self.plan, self.layout = plan, plan.layout
        self.program = program = Program(plan.layout.lanes)
        self.whole = Piece(0, plan.layout.width)
        self.tiles = Tiles.of(program, plan.layout)
        # Each row's margin, and later its slope.
        self.group = program.buffer("group", (GROUP_ROWS, plan.layout.width), role="scratch")

    def trace(self) -> Program:
        program = self.program
        rows, block_rows = program.integer("rows"), program.integer("block_rows")
        for block in program.range(0, rows, block_rows):
            end = least(block + block_rows, rows)
            for panel in program.range(0, program.integer("panels")):
                if self.plan.with_objective:
                    with program.when(block == 0):  # first, since it brings the panel to the cache
                        self._add_penalty(panel)
                for first in program.range(block, end, GROUP_ROWS):
                    self._take_group(panel, first, least(first + GROUP_ROWS, end) - first)
        return program

    def _panel(self, name: str, panel: Value) -> Numbers:
        program, width = self.program, self.layout.width
        buffer = program.buffer(name, ("panels", "weights", width))
        return Numbers(buffer, panel * program.integer("weights") * width, width)

    def _sum(self, panel: Value, number: int) -> _CompensatedSum:
        """The sums are each metric's, and then the loss's and the penalty's."""
        count, lanes = len(self.plan.metrics) + 2 * self.plan.with_objective, self.layout.lanes
        buffer = self.program.buffer("sums", ("panels", count, 2, lanes))
        return _CompensatedSum(Numbers(buffer, (panel * count + number) * 2 * lanes, lanes))

    def _group_from(self, place: Any) -> Numbers:
        return Numbers(self.group, place * self.layout.width, self.layout.width)

    def _take_group(self, panel: Value, first: Value, count: Value) -> None:
        """The margins of one tile overlap in the processor with the losses of the last."""
        program, tiles, plan = self.program, self.tiles, self.plan
        sums = [ShortSum(program) for _ in range(len(plan.metrics) + plan.with_objective)]
        for start in program.range(0, count, tiles.size):
            tiles.multiply(first + start, self._panel("points", panel), self._group_from(start))
            for place in program.range(start, least(start + tiles.size, count)):
                self._add_terms(sums, first + place, place)
        for number, total in enumerate(sums):
            self._sum(panel, number).add(total.total())
        if self.plan.with_gradient:
            for place in program.range(count, GROUP_ROWS):  # these fill the last tile
                self._group_from(0).store(place, self.whole, 0.0)
            for place in program.range(0, count, tiles.size):
                tiles.add(first + place, self._group_from(place), self._panel("gradients", panel))

    def _add_terms(self, sums: list[ShortSum], row: Value, place: Value) -> None:
        program, plan, group = self.program, self.plan, self._group_from(0)
        z, y = group.load(place, self.whole), self._target(row)
        weight = program.buffer("sample_weight", ("rows",))[row] if plan.weighted else None
        for total, term in zip(sums, _row_terms(program, plan, z, y), strict=True):
            total.add(_weighted(term, weight))
        if plan.with_gradient:
            with blaming(plan.loss.slope):
                slope = _weighted(program.number(plan.loss.slope(z, y)), weight)
            group.store(place, self.whole, slope)

    def _target(self, row: Value) -> Value:
        """y as a loss takes it: one-hot if there are classes."""
        y, layout = self.program.buffer("y", ("rows",))[row], self.layout
        if layout.classes == 1:
            return y
        return (self.program.reals([k // layout.lanes for k in range(layout.width)]) == y).real()

    def _add_penalty(self, panel: Value) -> None:
        """The l2 and l1 terms."""
        program, points = self.program, self._panel("points", panel)
        total, d = self._sum(panel, len(self.plan.metrics) + 1), program.integer("d")
        half_l2, l1 = program.real("l2") / 2, program.real("l1")
        for first in program.range(0, d, _PLAIN_TERMS):
            part = program.variable(0.0, program.lanes)
            for weight in program.range(first, least(first + _PLAIN_TERMS, d)):
                size = abs(points.load(weight, self.whole))
                part.value += (size * (half_l2 * size + l1)).fold()
            total.add(part.value)
        if self.layout.intercept:  # one that is not finite is a divergence too
            total.add((0.0 * points.load(d, self.whole)).fold())


def trace_pass(plan: Pass) -> Program:
    """The pass's program, which raises any mistake in the loss or a metric."""
    return _Tracer(plan).trace()


@lru_cache(maxsize=256)
def pass_kernel(plan: Pass) -> Kernel:
    """The kernel, which adds to `sums` and `gradients`."""
    return Kernel(trace_pass(plan))
