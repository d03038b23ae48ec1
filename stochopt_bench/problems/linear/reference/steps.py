"""The direction and the length of a Newton step, within a budget of work."""

from collections.abc import Callable

import numpy as np

from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.factors import Inverse
from stochopt_bench.problems.linear.reference.hessian import Hessian
from stochopt_bench.problems.linear.reference.preconditioners import jacobi, plan_factor
from stochopt_bench.problems.linear.reference.watching import report_step
from stochopt_bench.problems.linear.reference.woodbury import from_few_terms, suits_few_terms

# Work is counted in BLAS multiplications and not in seconds, so that results are reproducible.
BASE_WORK = 3e12
PRODUCTS_ALLOWED = 8000  # on data so large that this is more
MAX_CG_STEPS = 2000
DIAGONAL_LIFE = 20  # products' worth of work for which a diagonal preconditioner is reused


class LinearSolver:
    """Conjugate gradients that buy a factorisation once they have spent as much as it costs."""

    def __init__(self) -> None:
        self.work = 0.0
        self.exhausted = False
        self.forget()

    def forget(self) -> None:
        """Drop the factor, before a matrix that has other rows."""
        self._factor: Inverse | None = None
        self._use_cost = 0.0
        self._since_factor = 0.0
        self._diagonal_expires = 0.0

    def prepare(self, hessian: Hessian, stiff: bool = False) -> None:
        """Take the matrix of the next solves. An old factor stays in use unless it is `stiff`."""
        self.hessian = hessian
        self._plan = plan_factor(hessian, stiff, self._factor)
        self._fresh = False
        self._spend(5 * hessian.product_cost)
        if self._plan and ((stiff and self._factor) or self._plan.cost < 3 * hessian.product_cost):
            self._factorise()
        elif not stiff and not self._factor and suits_few_terms(hessian):
            self.forget()  # so only a single long solve buys the dearer factor
            self._inverse = from_few_terms(hessian)
        elif stiff or (not self._factor and self.work > self._diagonal_expires):
            self._factor, self._use_cost = None, 0.0
            self._diagonal_expires = self.work + DIAGONAL_LIFE * hessian.product_cost
            self._inverse = jacobi(hessian, stiff)

    def spend(self, work: float, product_cost: float) -> None:
        """Count work against the allowance, which grows with the cost of a Hessian product."""
        self.work += work
        self.exhausted = self.work > max(BASE_WORK, PRODUCTS_ALLOWED * product_cost)

    def _spend(self, work: float) -> None:
        self._since_factor += work
        self.spend(work, self.hessian.product_cost)

    def _factorise(self) -> None:
        assert self._plan
        cost, self._use_cost, _, make = self._plan
        self._factor = self._inverse = make()
        self._spend(cost)
        self._fresh, self._since_factor = True, 0.0

    def solve(
        self, rhs: np.ndarray, reduction: float, enough: Callable[[np.ndarray, bool], bool]
    ) -> np.ndarray:
        """Iterate until `enough(residual, reduced)`, where `reduced` says that the error's
        estimated norm has fallen by the factor `reduction`."""
        hessian = self.hessian
        x, residual = np.zeros_like(rhs), hessian.project(rhs.copy())
        direction = hessian.project(self._inverse(residual))
        size = first = np.vdot(residual, direction)
        gain = 0.0  # twice the fall of the quadratic so far, of which `size` estimates the rest
        uses = 0
        for _ in range(MAX_CG_STEPS):
            if self._plan and not self._fresh and self._since_factor > self._plan.cost:
                self._factorise()
                direction = hessian.project(self._inverse(residual))
                size = np.vdot(residual, direction)
                first, uses = gain + size, 0
            image = hessian.dot(direction)
            self._spend(hessian.product_cost + self._use_cost)
            uses += 1
            if not (size > 0 and (curvature := np.vdot(direction, image)) > 0):
                return x if x.any() else direction
            x += size / curvature * direction
            residual -= size / curvature * image
            gain += size / curvature * size
            scaled = hessian.project(self._inverse(hessian.project(residual)))
            size, previous = np.vdot(residual, scaled), size
            # An old factor overrates the directions that have stiffened, and so `first`.
            if enough(residual, size <= reduction**2 * min(first, gain)) or size < 1e-26 * first:
                break
            if self.exhausted or (self._plan and self._fresh and uses >= self._plan.most_uses):
                break
            direction *= size / previous
            direction += scaled
        return x


def step_length(
    problem: Problem,
    z: np.ndarray,
    dz: np.ndarray,
    rest: float,
    descent: float,
    longest: float = np.inf,
) -> float:
    """Nearly minimise, over t, the mean loss at z + t dz plus a quadratic in t.

    The sum starts with slope -`descent`, and `rest` is the quadratic's second derivative.
    """
    loss, y, weighted = problem.loss, problem.targets(), problem.weighted(dz)
    start = loss.slope(z, y)

    def rise(t: float) -> float:
        return np.vdot(loss.slope(z + t * dz, y) - start, weighted) / len(z) + t * rest

    return line_minimum(rise, descent, longest)


def line_minimum(rise: Callable[[float], float], descent: float, longest: float = np.inf) -> float:
    """Nearly minimise a convex function of t whose slope is `rise(t) - descent`.

    Only slopes are compared, since differences of values vanish in rounding near the optimum.
    """
    report_step(descent)
    low, high, at_low, t = 0.0, np.inf, -descent, min(1.0, longest)
    for trial in range(100):
        slope = rise(t) - descent
        if abs(slope) <= 0.05 * descent or (slope < 0 and t >= longest):
            return t
        if slope < 0:
            low, at_low = t, slope
        else:
            high, at_high = t, slope
        if high - low < 1e-9 * high < np.inf:  # the slope jumps here, or is all rounding
            break
        if high == np.inf:
            t = min(2 * t, longest)
        elif trial % 3 < 2 and np.isfinite(at_high):
            t = low + (high - low) * np.clip(at_low / (at_low - at_high), 0.05, 0.95)
        else:
            t = (low + high) / 2 if low else high / 100
    return low
