"""O(nnz) linear steps whose size depends on norms, such as Polyak's, DoG's or a clipped one.

With one sampled row a, the estimate is c·a. Every total that is quadratic in it and in w follows
from |a|², a·w and |w|², and so does the next |w|². None needs a sweep.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.lazy import LazyStepper
from stochopt_bench.engine.linear.plan import LinearPlan
from stochopt_bench.engine.linear.rows import Sum, Tile
from stochopt_bench.engine.stages import Step
from stochopt_bench.lanes import Program, Value, fma
from stochopt_bench.lanes.expression import Reduction
from stochopt_bench.plugins.parts import Terms

_WW, _WE, _EE = ("w", "w"), ("estimate", "w"), ("estimate", "estimate")


class LazyNormsStepper(LazyStepper):
    """It also tracks |w|². That and the other dot products leave out the intercept."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        super().__init__(program, plan)
        total = Sum(self.rows, self.rows.sweep_width)
        for at in self.rows.coordinates():
            total.add(at, self.w[at], self.w[at])
        self.norm2 = program.variable(total.total().fold())
        self.products: dict[tuple[str, ...], Value] = {}

    def collect(self, batch: Batch, tile: Tile, margins: list[Value], terms: list[Terms]) -> None:
        """Also find the dot products of the estimate."""
        super().collect(batch, tile, margins, terms)
        (row,), (margin,), c = tile, margins, terms[0].gradient.widen(self.plan.layout.width)
        intercepts = [self.w[at] for at in self.rows.intercept()]
        # The stored norms count an intercept's column of ones.
        row_norm2 = self.rows.per_row("row_norms2")[row.number] - len(intercepts)
        self.row_weight = c
        self.products[_WE] = (c * (margin - sum(intercepts))).fold()
        self.products[_EE] = (c * c).fold() * row_norm2

    def measure(self, step: Step, totals: Sequence[Reduction]) -> None:
        """From the dot products, and from the intercept itself."""
        self.products[_WW] = self.norm2.value
        for total in (each for each in totals if each not in step.known):
            terms, (operand,) = self.form.totals[total], total.operands
            value: Any = self.program.number(-0.0)
            for term, factor in zip(terms, step.coefficients(list(terms.values())), strict=True):
                value = fma(factor, self.products[term], value)
            if _is_square(operand):
                value = np.maximum(value, 0.0)  # rounding must not make it negative
            for at in self.rows.intercept():
                (term_there,) = step.at([operand], partial(self.read_intercept, at))
                value += self.program.number(term_there).widen(at.width).fold()
            step.known[total] = value

    def move(self, step: Step, batch: Batch | None) -> None:
        """Find the totals first."""
        self.measure(step, self.plan.update.reductions)
        super().move(step, batch)

    def rescale(self, step: Step, per_estimate: Any) -> None:
        """Also the next |w|²."""
        super().rescale(step, per_estimate)
        (per_w,) = step.coefficients([self.form.w["w"]])
        kept = per_w * (per_w * self.products[_WW] + 2 * per_estimate * self.products[_WE])
        self.norm2.value = np.maximum(
            fma(per_estimate * per_estimate, self.products[_EE], kept), 0.0
        )


def _is_square(term: Any) -> bool:
    if term.function is np.multiply:
        return term.operands[0] is term.operands[1]
    return term.function in (np.square, np.power)
