"""F* with a bound on its error, or the reason why there is none."""

from dataclasses import dataclass, replace

import numpy as np

from stochopt_bench.problems.linear.design import Design
from stochopt_bench.problems.linear.duality import duality_gap
from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.search import EPSILON, Candidate, Uncertified, search
from stochopt_bench.problems.linear.reference.threaded import ThreadedProblem
from stochopt_bench.problems.linear.reference.unpenalised import solve_unpenalised
from stochopt_bench.problems.linear.spectrum import one_thread

_MUCH = 1000
WIDEST_GAP = 1e-4  # as a share of F(0); a wider interval would hide most of a plot


@dataclass(frozen=True, eq=False)
class Optimum:
    """What `solve` finds. The true minimum lies between `f_star - gap` and `f_star`.

    Attributes:
        f_star: The objective at the minimiser, or NaN if that is not certified.
        gap: The bound on its error, or NaN.
        floor: Suboptimality below this cannot be told from zero.
        w: The minimiser, or None.
        note: How well it is certified, or why it is not.

    Example:
        >>> problem = sb.problem("breast_cancer", scale="standardize")
        >>> optimum = sb.solve(problem)
        >>> problem.objective(optimum.w) - optimum.f_star < 1e-12
        True
    """

    f_star: float
    gap: float
    floor: float
    w: np.ndarray | None
    note: str


def solve(problem: Problem) -> Optimum:
    """Find the minimum of F, with a duality gap that bounds its error.

    It is deterministic, and bounded in work: a hard problem gets a wider interval, or none.

    Args:
        problem: A linear problem.

    Returns:
        The optimum. Its `note` says how well it is certified, or why it is not.

    Example:
        >>> import stochopt_bench as sb
        >>> sb.solve(sb.problem("breast_cancer")).gap < 1e-12
        True
    """
    with one_thread(), np.errstate(all="ignore"):
        rounding = _rounding_at_start(problem)
        try:
            w, _, gap = minimise(problem, EPSILON * abs(_at_zero(problem)))
            f_star = problem.objective(w)
            # From a far start, as with targets near 1e8, rounding there would hide real gaps.
            least = abs(f_star)
            near = _rounding_near(problem, w) if rounding > 16 * EPSILON * _MUCH * least else np.inf
            if _MUCH * near < min(rounding, least):
                rounding = near
                if gap > near:
                    w, _, gap = minimise(problem, near / 16)
                    f_star = problem.objective(w)
        except Uncertified as reason:
            return uncertified(problem, str(reason))
    floor = max(gap, rounding, 16 * EPSILON * abs(f_star), np.finfo(float).tiny)
    within = f"{gap:.1e}" if gap > rounding else "rounding error"
    return Optimum(f_star, gap, floor, w, f"A duality gap certifies f* to within {within}.")


def uncertified(problem: Problem, reason: str) -> Optimum:
    """What stands for the optimum where there is none to measure from."""
    return Optimum(np.nan, np.nan, _rounding_at_start(problem), None, reason)


def _rounding_at_start(problem: Problem) -> float:
    return 16 * EPSILON * abs(problem.objective(problem.start))


def _at_zero(problem: Problem) -> float:
    """The scale of F: its value at the feasible point that is nearest to zero."""
    return problem.objective(problem.prox(np.zeros(problem.shape), 1.0))


def _rounding_near(problem: Problem, w: np.ndarray) -> float:
    """The objective's own rounding, and what the rounding of each margin adds through its slope."""
    design, y = problem.design, problem.targets()
    slopes = abs(problem.loss.slope(design.dot(w), y))
    if problem.loss.smoothness is None:  # at a kink, rounding can switch the slope
        slopes = np.full_like(slopes, max(slopes.max(), 1))
    slopes = problem.weighted(slopes)
    passed_on, reach = 0.0, abs(w) + abs(problem.start)  # where F is flat, runs keep their start
    for span in design.spans():
        sizes = Design(abs(problem.X[span]), problem.intercept).dot(reach) + abs(y[span])
        passed_on += np.vdot(slopes[span], sizes)
    return float(16 * EPSILON * (abs(problem.objective(w)) + passed_on / design.n))


def _without_weightless_rows(problem: Problem) -> Problem:
    weights = problem.sample_weight
    if weights is None or weights.all():
        return problem
    kept = np.flatnonzero(weights)
    return replace(
        problem,
        dataset=replace(problem.dataset, X=problem.X[kept]),
        y=problem.y[kept],
        sample_weight=weights[kept] / weights[kept].mean(),
        n=len(kept),
    )


def minimise(problem: Problem, target: float, polish: bool = False) -> Candidate:
    """A point whose duality gap is near `target`; `Uncertified` if none comes close."""
    problem, loss = ThreadedProblem.of(_without_weightless_rows(problem)), problem.loss
    if not loss.convex:
        raise Uncertified(
            f"No optimum can be certified: the {loss.name} loss is not declared convex."
        )
    if problem.penalty.extra and not problem.penalty.convex:
        raise Uncertified(
            f"No optimum can be certified: the {problem.penalty.extra.name} penalty is not "
            "declared convex."
        )
    if problem.classes > 1 and loss.name != "softmax":
        raise Uncertified("No optimum can be certified for a multiclass loss other than softmax.")
    if not problem.penalty:
        best = solve_unpenalised(problem, target, polish)
    else:
        best = search(problem, duality_gap, target, polish)
    scale = max(abs(problem.objective(best.w)), abs(_at_zero(problem)))
    if not best.gap <= WIDEST_GAP * scale < np.inf:
        raise Uncertified(
            f"No optimum was certified: the reference solve stopped at a duality gap of "
            f"{best.gap:.1e}. Scaling the features or a larger l2 makes the problem easier."
        )
    return best
