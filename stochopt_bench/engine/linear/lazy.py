"""Linear steps in O(nnz), by holding w = scale * v - drift * mean.

Shrinking by l2 and stepping along the mean change only the two scalars, and the sampled rows
change v and the mean only where they are nonzero. The intercept is held as it is.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.forms import Linear, as_linear, excess_over_one
from stochopt_bench.engine.linear.plan import LinearPlan
from stochopt_bench.engine.linear.rows import BLOCK, At, Readable, Row, Sum, Tile, Weights, again
from stochopt_bench.engine.linear.stepper import Stepper
from stochopt_bench.engine.stages import Step
from stochopt_bench.lanes import Program, Value, fma, where
from stochopt_bench.lanes.expression import Reduction
from stochopt_bench.plugins.parts import Terms

_SAFE_SCALE = 1e100


class LazyStepper(Stepper):
    """The vector `w` holds v."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        super().__init__(program, plan)
        self.form = cast(Linear, as_linear(plan.update))
        self.scale = program.variable(1.0, program.lanes)
        self.drift = program.variable(0.0, program.lanes)
        self.at_intercept = program.variable(-0.0, plan.layout.width)  # the rows' gradient there
        self.moves_mean = False

    def parts_of_w(self) -> list[Readable]:
        """v and the mean."""
        return [self.w, self.mean] if self.mean else [self.w]

    def combine(self, parts: list[Value]) -> Value:
        """scale * v - drift * mean."""
        if self.mean is None:
            return self.scale.value * parts[0]
        return fma(self.scale.value, parts[0], -self.drift.value * parts[1])

    def collect(self, batch: Batch, tile: Tile, margins: list[Value], terms: list[Terms]) -> None:
        """Hold each row's terms until the move."""
        for row, each in zip(tile, terms, strict=True):
            batch.put("gradient", row, each.gradient)
            self.at_intercept.value += each.gradient
            if each.mean is not None:
                self.moves_mean = True
                batch.put("mean", row, each.mean)

    def measure(self, step: Step, totals: Sequence[Reduction]) -> None:
        """A plain linear step has no totals."""
        assert not totals

    def read_intercept(self, at: At, name: str) -> Any:
        """An input of the update, at the intercept."""
        if name == "penalised":
            return False
        if name == "estimate":
            return self.at_intercept.value + self.mean[at] if self.mean else self.at_intercept.value
        return self.vector(name)[at]

    def move(self, step: Step, batch: Batch | None) -> None:
        """Move the intercept, then the two scalars, then v and the mean at the nonzeros."""
        for at in self.rows.intercept():
            for name, value in step.new_vectors(partial(self.read_intercept, at)).items():
                self.vector(name)[at] = value
        self.at_intercept.value = -0.0
        (per_estimate,) = step.coefficients([self.form.w["estimate"]])
        self.rescale(step, per_estimate)
        unsafe = self.unsafe()
        with self.program.when(unsafe.any(), likely=False):
            self.fold_in(unsafe)
        if batch:
            unscale = 1.0 / self.scale.value
            for tile in batch.tiles():
                self.add_rows(batch, tile, self._weights(batch, tile, per_estimate, unscale))
        step.keep_scalars()

    def rescale(self, step: Step, per_estimate: Any) -> None:
        """The part of the move that changes only scalars: all but the sampled rows."""
        scale, drift = self.scale.value, self.drift.value
        if (growth := excess_over_one(self.form.w["w"])) is not None:
            (growth,) = step.coefficients([growth])
            self.scale.value = fma(growth, scale, scale)
            self.drift.value = fma(growth, drift, drift - per_estimate)
        else:
            (per_w,) = step.coefficients([self.form.w["w"]])
            self.scale.value, self.drift.value = per_w * scale, fma(per_w, drift, -per_estimate)

    def unsafe(self) -> Value:
        """The lanes to fold in. A scale is exactly 0 when step * l2 = 1."""
        size = abs(self.scale.value)
        return (size < 1 / _SAFE_SCALE) | (size > _SAFE_SCALE)

    def as_held(self, change: Value) -> Value:
        """A change of the mean, in the vector that holds it."""
        return change

    def followers(self, changes: list[Value]) -> Weights:
        """The rows' weights in any other vectors, given their weights in v."""
        return {}

    def _weights(self, batch: Batch, tile: Tile, per_estimate: Any, unscale: Value) -> Weights:
        """Each row's, in each vector that it changes. The mean's intercept gets them at once."""
        gradients = [batch.get("gradient", row) for row in tile]
        weights = {self.w: [g * (per_estimate * unscale) for g in gradients]}
        if self.mean and self.moves_mean:
            means = [batch.get("mean", row) for row in tile]
            weights[self.mean] = held = list(map(self.as_held, means))
            offset = self.drift.value * unscale  # cancels the change in the mean's part of w
            weights[self.w] = [
                fma(offset, m, v) for m, v in zip(held, weights[self.w], strict=True)
            ]
            for at in self.rows.intercept():
                self.mean[at] = sum(means, self.mean[at])
        return weights | self.followers(weights[self.w])

    def add_rows(self, batch: Batch, tile: Tile, weights: Weights) -> None:
        """Add the weighted rows to the vectors."""
        if not self.fused and batch.single and self.plan.outgrows_cache:
            for at, (x,) in self.rows.entries_fetching(tile[0], batch.row(batch.stop), self.read):
                for vector, (weight,) in weights.items():
                    vector[at] = fma(weight, x, vector[at])
        elif not self.fused:
            self.rows.add(tile, weights, intercept=False)
        elif self.plan.layout.blocked:
            self._add_after_reading(tile[0], batch.row(batch.stop), weights)
        else:
            for at, x, new in self.fused_pass(tile[0], batch.row(batch.stop)):
                new.update({v: fma(weight, x, v[at]) for v, (weight,) in weights.items()})

    def _add_after_reading(self, row: Row, following: Row, weights: Weights) -> None:
        """Uses (v + c·row)·next = v·next + c·(row·next), in which neither sum waits for c.

        A run that is alone is bound by the latency of one step, and this takes a quarter off it.
        """
        chains = self.rows.chains(len(self.read) + 1)
        overlap, *sums = (Sum(self.rows, BLOCK, chains) for _ in range(len(self.read) + 1))
        for at, (x, next_x) in self.rows.entries([*again([row]), following], chains):
            overlap.add(at, x, next_x)
            for vector, total in zip(self.read, sums, strict=True):
                old = vector[at]
                total.add(at, old, next_x)
                if vector in weights:
                    vector[at] = fma(weights[vector][0], x, old)
        shared = overlap.total()
        self.carry(
            [
                fma(weights[vector][0], shared, total.total())
                if vector in weights
                else total.total()
                for vector, total in zip(self.read, sums, strict=True)
            ]
        )

    def fold_in(self, chosen: Value | bool) -> None:
        """Reset the chosen lanes to scale 1 and drift 0. The others keep their bits."""
        for at in self.rows.coordinates():
            held = [part[at] for part in self.parts_of_w()]
            self.w[at] = where(chosen, at.clean(self.combine(held)), held[0])
        self.scale.value = where(chosen, 1.0, self.scale.value)
        self.drift.value = where(chosen, 0.0, self.drift.value)

    def settle(self) -> None:
        """Fold the scalars into v."""
        super().settle()
        self.fold_in(True)
