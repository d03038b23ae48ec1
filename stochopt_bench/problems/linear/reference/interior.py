"""A primal-dual interior-point method (Mehrotra, 1992) for the hinge loss and the l1 penalty.

Both are sums of kinks c |r| beside something smooth: the penalty with r = w and c = l1, and the
hinge, which equals (|r| - y r) / 2, with r = z - y and c = s / 2n for a row of weight s.

Each kink is split as r = parts[0] - parts[1], and has a slope g between -c and c, which is held
as slacks = (c - g, c + g). At the optimum all four are at least 0, and each part times its slack
is 0. The method keeps them positive, and takes Newton steps that shrink those products together.
Arrays over kinks hold those of the rows first, and then those of the weights.
"""

from typing import NamedTuple

import numpy as np

from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.hessian import Hessian, hessian_at, ridge_of
from stochopt_bench.problems.linear.reference.newton import Iterates
from stochopt_bench.problems.linear.reference.steps import LinearSolver, step_length
from stochopt_bench.problems.linear.reference.watching import report_step

MAX_STEPS = 200
SIGNS = np.array([[1.0], [-1.0]])  # of the two parts in r


def interior_point(problem: Problem, solver: LinearSolver, target: float) -> Iterates:
    """One iterate for each step, until the products add up to less than rounding can show."""
    solver.forget()
    point, last_steps = InteriorPoint(problem, solver), 0
    for _ in range(MAX_STEPS):
        point.step()
        yield point.sparse_weights(), point.dual()
        remaining = np.vdot(point.parts, point.slacks)
        if point.row_kinks:  # the hinge needs no line search, which reports the other steps
            report_step(remaining)
        last_steps += int(remaining < 1e4 * target)
        if not remaining > 0.01 * target or last_steps > 5:
            return


class Move(NamedTuple):
    """A change in each variable of an `InteriorPoint`."""

    w: np.ndarray
    z: np.ndarray
    parts: np.ndarray
    slacks: np.ndarray


class InteriorPoint:
    """The weights w, their margins z, and the parts and slacks of every kink."""

    def __init__(self, problem: Problem, solver: LinearSolver) -> None:
        self.problem, self.solver = problem, solver
        self.y, self.ridge = problem.targets(), ridge_of(problem)
        self.w = np.zeros(problem.shape)
        self.z = problem.margins(self.w)
        self.row_kinks = len(self.y) if problem.loss.name == "hinge" else 0
        self.kinked_columns = problem.d if problem.l1 else 0
        self.offset = self._kinks(self.w, self.y)
        self.row_weights = problem.weighted(np.ones_like(self.z))
        c = self._kinks(self.w + problem.l1, 0.5 * self.row_weights / len(self.y))
        self.scale = problem.objective(self.w)
        self.slacks = np.array([c, c])
        self.parts = np.maximum(-SIGNS * self.offset, 0) + self.scale / (len(c) * c)

    def _kinks(self, w: np.ndarray, z: np.ndarray) -> np.ndarray:
        """One entry for each kink, from an array over weights and one over rows."""
        return np.concatenate([z[: self.row_kinks].ravel(), w[: self.kinked_columns].ravel()])

    def _on_weights(self, kinks: np.ndarray) -> np.ndarray:
        """The entries of the penalty's kinks, in the shape of w."""
        spread = np.zeros_like(self.w)
        spread[: self.kinked_columns].flat[:] = kinks[self.row_kinks :]
        return spread

    def dual(self) -> np.ndarray:
        """The loss's slope at each row. The hinge's is that of its kink."""
        if not self.row_kinks:
            return self.problem.loss.slope(self.z, self.y)
        share = (
            np.where(self.y > 0, *self.slacks[:, : self.row_kinks])
            * self.row_kinks
            / self.row_weights
        )
        return -self.y * np.minimum(share, 1)

    def sparse_weights(self) -> np.ndarray:
        """The weights, with zeros where that is sure to lower the objective."""
        if self.row_kinks:
            return self.w
        slack = self._on_weights(self.slacks.min(axis=0))
        return np.where(abs(self.w) * self.hessian.data_diagonal < 1e-3 * slack, 0, self.w)

    def step(self) -> None:
        """Predict how far the products can shrink, and move by the step corrected for that."""
        self._prepare()
        products = self.parts * self.slacks
        trial = self._move(-products, reduction=0.1, gap=np.inf)
        t = min(1, self._room(trial))
        reached = np.vdot(self.parts + t * trial.parts, self.slacks + t * trial.slacks)
        # Aim all products at this share of their mean, less the trial's error of second order.
        centring = max((reached / products.sum()) ** 3, 0.01)
        change = centring * products.mean() - products - t * trial.parts * trial.slacks
        move = self._move(change, reduction=0.03, gap=max(centring, 0.1) * products.sum())

        t = self._step_length(move)
        self.w = self.w + t * move.w
        self.z = self.problem.margins(self.w)
        self.parts += t * move.parts
        self.slacks += t * move.slacks

    def _prepare(self) -> None:
        """With parts and slacks eliminated, each kink acts as a quadratic of some `stiffness`."""
        problem = self.problem
        self.stiffness = 1 / (self.parts / self.slacks).sum(axis=0)
        ridge = self.ridge + self._on_weights(self.stiffness)
        if self.row_kinks:
            self.hessian = Hessian(
                problem.design, self.row_kinks * self.stiffness[: self.row_kinks], ridge
            )
        else:
            self.hessian = hessian_at(problem, self.z, self.y, ridge)
        self.solver.prepare(self.hessian, stiff=True)

    def _step_length(self, move: Move) -> float:
        """Short of the boundary, and of where a smooth loss leaves its quadratic model."""
        t = min(1, 0.99 * self._room(move))
        if self.row_kinks:
            return t
        rest = np.vdot(move.w, self.hessian.ridge * move.w)
        descent = rest + np.vdot(move.z, self.hessian.slope_change(move.z)) / len(self.y)
        if descent > 1e-20 * self.scale:
            return step_length(self.problem, self.z, move.z, rest, descent, longest=t)
        return t

    def _move(self, change: np.ndarray, reduction: float, gap: float) -> Move:
        """The Newton step that alters parts * slacks by `change`, exact enough for `gap`."""
        problem, n = self.problem, len(self.y)
        # How far each r is from the difference of its parts.
        drift = self._kinks(self.w, self.z) - self.offset - (SIGNS * self.parts).sum(axis=0)
        # How much each kink's slope would change if w stayed where it is.
        pull = self.stiffness * (drift - (SIGNS * change / self.slacks).sum(axis=0))
        u = problem.weighted(self.dual()) + (n * pull[:n] if self.row_kinks else 0)
        slopes = (self.slacks[1] - self.slacks[0]) / 2 + pull
        gradient = problem.transpose_product(u) / n + self.ridge * self.w + self._on_weights(slopes)

        def enough(residual: np.ndarray, reduced: bool) -> bool:
            if not reduced:
                return False
            if problem.l2 and np.vdot(residual, residual) < problem.l2 * gap:
                return True
            if problem.l1:
                return abs(residual).max() * max(abs(self.w).sum(), 1e-300) < gap
            return gap == np.inf

        dw = self.solver.solve(-gradient, reduction, enough)
        dz = problem.margins(dw)
        slacks = -SIGNS * (self.stiffness * self._kinks(dw, dz) + pull)
        return Move(dw, dz, (change - self.parts * slacks) / self.slacks, slacks)

    def _room(self, move: Move) -> float:
        """The step at which the first part or slack reaches zero."""
        fastest = min((move.parts / self.parts).min(), (move.slacks / self.slacks).min())
        return -1 / fastest if fastest < 0 else np.inf
