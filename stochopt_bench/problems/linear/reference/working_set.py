"""Proximal Newton steps on a working set, for an l1 penalty on many weights.

Each step involves only the nonzero weights and the zeros that are pulled hardest, where an
interior-point method would carry all of them to the end.
"""

import numpy as np
from scipy import sparse

from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.newton import Iterates
from stochopt_bench.problems.linear.reference.steps import LinearSolver, step_length

MAX_STEPS = 500
FEWEST_ENTERING = 200
_LINEAR = 1e-6  # a change in a margin over which its slope is nearly linear


def _working_set(problem: Problem, w: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The nonzero weights, the intercept, and a share of the zeros that the gradient would move."""
    mask = w != 0
    mask[problem.d :] = True
    pull = np.where(mask, 0, abs(gradient)).ravel()
    entering = np.flatnonzero(pull > 0.9 * problem.l1)
    room = max(FEWEST_ENTERING, int(mask.sum()) // 2)
    if len(entering) > room:
        entering = entering[np.argpartition(-pull[entering], room)[:room]]
    mask.flat[entering] = True
    return mask


def proximal_newton(
    problem: Problem, solver: LinearSolver, target: float, w: np.ndarray, steps: int = MAX_STEPS
) -> Iterates:
    """The iterates that are close enough to be worth a certificate, and the last one.

    `solver` only keeps the account of work.
    """
    from stochopt_bench.problems.linear.reference.l1_model import L1Model  # numba is slow to load

    columns, y, z = _columns(problem), problem.targets(), problem.margins(w)
    rng, damping, needs_factor, before = np.random.default_rng(0), 0.01, False, np.inf
    close = 1e3 * target
    for _ in range(steps):
        gradient = problem.add_penalty_gradient(problem.loss_gradient(problem.loss.slope(z, y)), w)
        mask = _working_set(problem, w, gradient)
        model = L1Model(problem, columns, w, z, gradient, mask, damping)
        model.needs_factor = needs_factor
        move, needs_factor = model.minimise(rng), model.needs_factor
        descent = -(model.gradient @ move + model.l1_change(model.w, move))
        dz, t = _by_row(model.margins(move), z), 0.0
        if descent > 0:  # the l1 penalty lies below its chord, so the smooth part alone decides
            ridge = problem.l2 * np.square(move[model.chosen[0] < problem.d]).sum()
            t = step_length(problem, z, dz, ridge, descent, longest=1)
        if t > 0.6:  # only a full step leaves exact zeros
            t = 1.0
        w = w.copy()
        w.reshape(len(w), -1)[model.chosen] = model.w + t * move
        close = max(close, 1e-14 * t * descent)
        if descent < close or solver.exhausted:
            yield w, _unrounded_slopes(problem, z, dz)
        # The gap goes with the root of the descent, which must vanish or be stuck in rounding.
        if 0 <= descent < 1e-14 * target or 0.3 * before <= abs(descent) < 1e-9 * target:
            return
        z, before = _by_row(model.margins(model.w + t * move), z), abs(descent)
        # Levenberg and Marquardt's rule: damp more after a step that had to be shortened.
        damping = max(damping * 0.3 / max(t, 0.1), 1e-20)
        solver.spend(model.work + 2 * model.full_product_cost, model.full_product_cost)
    yield w, None


def _columns(problem: Problem) -> sparse.csc_array:
    matrix = problem.design.explicit(slice(None))
    if isinstance(matrix, np.ndarray):  # SciPy's own conversion is several times slower
        transposed = np.ascontiguousarray(matrix.T)
        kept = transposed != 0
        rows = np.broadcast_to(np.arange(len(matrix), dtype=np.int32), kept.shape)[kept]
        starts = np.append(0, kept.sum(axis=1).cumsum())
        matrix = sparse.csc_array((transposed[kept], rows, starts), shape=matrix.shape)
    columns = sparse.csc_array(matrix)
    columns.indices = columns.indices.astype(np.int32, copy=False)
    return columns


def _by_row(by_class: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(by_class.T).reshape(like.shape)


def _unrounded_slopes(problem: Problem, z: np.ndarray, dz: np.ndarray) -> np.ndarray | None:
    """The slopes at z + dz, if dz is so small that adding it to z would lose much of it.

    The gap is linear in a dual point's error, so these certify more than the weights' own slopes.
    """
    largest = abs(dz).max()
    if not 0 < largest < _LINEAR:
        return None
    y, stretch = problem.targets(), _LINEAR / largest
    slopes = problem.loss.slope(z, y)
    return slopes + (problem.loss.slope(z + stretch * dz, y) - slopes) / stretch
