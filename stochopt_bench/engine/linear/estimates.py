"""What an estimator on a linear model would give for each row, and so its exact error."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stochopt_bench.engine.estimator_inputs import estimator_inputs
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.update import constants_of
from stochopt_bench.plugins.setups import Setup


@dataclass
class _AllRows:
    """The `SampledRows` of a pack's first lane, as NumPy arrays."""

    pack: Pack
    previous: np.ndarray | None

    def _column(self, per_row: Any) -> np.ndarray:
        return np.reshape(per_row, (-1, 1) if self.pack.problem.classes > 1 else (-1,))

    def margin(self) -> np.ndarray:
        return self.pack.problem.margins(self.pack.read("w"))

    def slope(self, point: str) -> np.ndarray:
        problem = self.pack.problem
        if point == "previous":
            at = self.pack.read("w") if self.previous is None else self.previous
        else:
            at = self.pack.read(point)
        slopes = problem.loss.slope(problem.margins(at), self.target())
        return slopes * self.of_run("sample_weight")

    def entry(self, table: str) -> np.ndarray:
        return self.pack.arrays[f"table {table}"][..., 0].reshape(self.target().shape)

    def weight(self) -> np.ndarray:
        return self._column(_corrections(self.pack)) / self.pack.setups[0].batch_size

    def target(self) -> np.ndarray:
        return self.pack.problem.targets()

    def norm2(self) -> np.ndarray:
        return self._column(self.pack.problem.row_norms2)

    def of_run(self, name: str) -> Any:
        problem = self.pack.problem
        if name == "sample_weight":
            return 1.0 if problem.sample_weight is None else self._column(problem.sample_weight)
        numbers = constants_of(self.pack.setups[0]) | {"t": self.pack.steps + 1}
        return problem.loss if name == "loss" else float(numbers[name])


def _corrections(pack: Pack) -> np.ndarray:
    return pack.call.arrays.get("row_weights", np.ones(pack.problem.n))


def row_chances(pack: Pack) -> np.ndarray:
    """Each row's chance of being the next one drawn."""
    corrections, n = _corrections(pack), pack.problem.n
    return np.divide(1 / n, corrections, out=np.zeros(n), where=corrections > 0)


def row_terms(pack: Pack, previous: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The next estimate's fixed part, and each row's coefficient should it be drawn.

    The estimator's own function runs here on NumPy arrays, and none of its state changes.
    `previous` is the iterate before the last move, for an estimator that looks back.
    """
    setup, estimator, rows = pack.setups[0], pack.plan.estimator, _AllRows(pack, previous)
    w = pack.read("w")
    fixed = pack.read("mean") if estimator.has_mean else np.zeros_like(w)
    if estimator.decay:
        numbers = {name: rows.of_run(name) for name in estimator.decay.INPUTS}
        fixed *= estimator.decay(setup.settings, numbers)
    terms = estimator(estimator_inputs(estimator, rows), setup.settings)
    coefficients = np.broadcast_to(terms.gradient, rows.target().shape)
    return pack.problem.add_penalty_gradient(fixed, w), coefficients


def has_measurable_error(setup: Setup) -> bool:
    """Not for exact gradients, dual methods, fixed batches, or an expectation."""
    recipe = setup.recipe
    if not (recipe.compiled and recipe.sampler and recipe.estimator) or setup.problem.dataset.draw:
        return False
    if not (setup.problem.is_linear and recipe.estimator.is_simple and recipe.sampler.is_built_in):
        return False
    return recipe.sampler.name != "fixed-batches" and not recipe.estimator.uses("margin")


@np.errstate(all="ignore")
def mean_squared_error(pack: Pack, previous: np.ndarray | None = None) -> float:
    """E|g - gradient|² over the next batch, exactly. Without bias it is the variance."""
    setup, problem, n = pack.setups[0], pack.problem, pack.problem.n
    if pack.awaits_full_pass:
        return np.nan
    fixed, coefficients = row_terms(pack, previous)
    chances = row_chances(pack)
    one = problem.transpose_product((coefficients.T * chances).T)
    second_moment = (chances * problem.row_norms2) @ np.square(coefficients).reshape(n, -1).sum(1)
    size = setup.batch_size
    assert setup.recipe.sampler
    share = 1 if setup.recipe.sampler.repeats else (n - size) / max(n - 1, 1)
    bias = fixed + size * one - problem.gradient(pack.read("w"))
    return float(size * share * max(second_moment - np.vdot(one, one), 0) + np.vdot(bias, bias))
