"""O(nnz) linear steps along a mean that decays, as STORM's does, by holding mean = kept * u."""

from typing import Any

from stochopt_bench.engine.linear.lazy import LazyStepper
from stochopt_bench.engine.linear.plan import LinearPlan
from stochopt_bench.engine.stages import Step
from stochopt_bench.lanes import Program, Value, where

_MOST_CANCELLATION = 100  # u outgrows the mean by 1 / kept, and w loses as much of its precision


class LazyDecayStepper(LazyStepper):
    """The vector `mean` holds u, except at the intercept. So w = scale * v - drift * u."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        super().__init__(program, plan)
        self.kept = program.variable(1.0, program.lanes)

    def decay_mean(self, factor: Value) -> None:
        """Only the scalar and the intercept change."""
        assert self.mean
        self.kept.value *= factor
        for at in self.rows.intercept():
            self.mean[at] = factor * self.mean[at]

    def rescale(self, step: Step, per_estimate: Any) -> None:
        """A step along the mean is a shorter one along u."""
        super().rescale(step, per_estimate * self.kept.value)

    def as_held(self, change: Value) -> Value:
        """In u."""
        return change / self.kept.value

    def unsafe(self) -> Value:
        """Also where w would lose digits."""
        size = abs(self.kept.value)
        return super().unsafe() | (size < 1 / _MOST_CANCELLATION) | (size > _MOST_CANCELLATION)

    def fold_in(self, chosen: Value | bool) -> None:
        """v first, as it reads u."""
        assert self.mean
        super().fold_in(chosen)
        factor = where(chosen, self.kept.value, 1.0)
        for at in self.rows.coordinates():
            self.mean[at] = at.clean(factor * self.mean[at])
        self.kept.value = where(chosen, 1.0, self.kept.value)
