"""Run the method that suits a problem, and keep the iterate with the best certificate."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.factors import MAX_FACTOR
from stochopt_bench.problems.linear.reference.interior import interior_point
from stochopt_bench.problems.linear.reference.multipliers import multipliers
from stochopt_bench.problems.linear.reference.newton import Iterates, newton
from stochopt_bench.problems.linear.reference.smoothing import STEPS_PER_WINDOW, narrowing
from stochopt_bench.problems.linear.reference.steps import LinearSolver
from stochopt_bench.problems.linear.reference.working_set import MAX_STEPS, proximal_newton

EPSILON = 2.0**-52
FEW_WEIGHTS = 1000
POLISHING_STEPS = 8
PATIENCE = 5  # steps without progress, once the gap is so small that rounding may be the cause

Certifier: TypeAlias = Callable[[Problem, np.ndarray, np.ndarray | None], float]


class Candidate(NamedTuple):
    w: np.ndarray
    u: np.ndarray | None
    gap: float


class Uncertified(Exception):
    """There is no certified optimum, for the reason given."""


def _methods(problem: Problem, solver: LinearSolver, target: float) -> list[Iterates]:
    """The method that suits the problem, and any to fall back on. None has started yet."""
    loss, arguments = problem.loss, (problem, solver, target, np.zeros(problem.shape))
    method: Callable[..., Iterates]
    if problem.penalty.extra:
        method = multipliers
    elif loss.name == "hinge":
        return [interior_point(problem, solver, target)]
    else:
        method = proximal_newton if problem.l1 else newton
    if loss.smoothness is None:
        if method is proximal_newton:  # it does not yield at every step
            method = partial(proximal_newton, steps=STEPS_PER_WINDOW)
        return [narrowing(method, *arguments)]
    if method is not proximal_newton:
        return [method(*arguments)]
    # Correlated columns can keep the signs from settling. An interior point does not mind.
    interior = interior_point(problem, solver, target)
    if problem.start.size <= FEW_WEIGHTS:
        return [interior]
    steps = 80 if problem.start.size <= MAX_FACTOR else MAX_STEPS
    return [proximal_newton(*arguments, steps), interior]


def search(problem: Problem, certify: Certifier, target: float, polish: bool = False) -> Candidate:
    """Stops at a gap of `target`, or when rounding or the allowance of work ends its progress.

    To `polish` is to go on while the gradient still shrinks, which the gap is too coarse to show.
    """
    solver, zero = LinearSolver(), problem.prox(np.zeros(problem.shape), 1.0)
    best, idle = Candidate(zero, None, certify(problem, zero, None)), 0
    if best.gap <= target:
        return best
    for iterates in _methods(problem, solver, target * EPSILON if polish else target):
        for w, u in iterates:
            if not np.isfinite(w).all():
                break
            gap = certify(problem, w, u)
            idle = 0 if gap < 0.9 * best.gap or best.gap > 1e6 * target else idle + 1
            if gap <= best.gap:
                best = Candidate(w, u, gap)
            if gap <= target or idle > PATIENCE or solver.exhausted:
                break
        if best.gap <= 1e3 * target or idle > PATIENCE or solver.exhausted:
            break
    if polish and problem.loss.smoothness:
        points = [best.w, *(w for w, _ in islice(iterates, POLISHING_STEPS))]
        return best._replace(w=min(points, key=problem.gradient_norm))
    return best
