"""Newton's method with conjugate gradients, for a smooth loss without an l1 penalty."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference.hessian import Hessian, hessian_at, ridge_of
from stochopt_bench.problems.linear.reference.steps import LinearSolver, step_length

# Weights, and a dual point if the method has a better one than their slopes.
Iterates: TypeAlias = Iterator[tuple[np.ndarray, np.ndarray | None]]

MAX_STEPS = 500
PATIENCE = 4  # steps that gain no more than rounding
RELAXING = 0.4  # what is left of a raised ridge after a step
MOST_RAISED = 1e6
LARGE_PRODUCT = 1e8  # multiplications


def newton(problem: Problem, solver: LinearSolver, target: float, w: np.ndarray) -> Iterates:
    """Iterates that are solved for no more exactly than a duality gap of `target` needs."""
    design, loss, y = problem.design, problem.loss, problem.targets()
    idle, forcing, damping = 0, 0.3, 0.0
    small = 0.5 * problem.l2 * target
    raised = 1.0 if w.any() else _first_raise(problem)

    def enough(residual: np.ndarray, reduced: bool) -> bool:
        # The gap is quadratic in the gradient of a weight, but can be linear in the intercept's.
        balanced = abs(residual[problem.d :]).sum() < 0.01 * target
        return reduced or bool(balanced and np.vdot(residual, residual) < small)

    for _ in range(MAX_STEPS):
        z, ridge = design.dot(w), raised * ridge_of(problem)
        gradient = problem.loss_gradient(loss.slope(z, y)) + ridge * w
        # A certificate costs as much as a gradient, and is of no use while that is large.
        if not small or np.vdot(gradient, gradient) < 1e8 * small:
            yield w, None
        if solver.exhausted:
            break
        solver.prepare(_cheapened(problem, hessian_at(problem, z, y, ridge + damping)))
        dw = solver.solve(-gradient, forcing, enough)
        descent = -np.vdot(gradient, dw)
        idle += raised == 1 and descent < 1e-3 * target
        if raised == 1 and (not descent > 0 or idle > PATIENCE):
            break
        raised = max(RELAXING * raised, 1.0)
        if not descent > 0:
            continue
        t = step_length(problem, z, design.dot(dw), np.vdot(dw, ridge * dw), descent)
        w = w + t * dw
        # A short step means that dw ran far along directions in which the loss only looked flat.
        damping = max(0.3 * damping, 0.0 if t > 0.5 else 0.5 * descent / np.vdot(dw, dw))
        # Rough directions do until full steps show that the quadratic model holds.
        forcing = max(0.3 * forcing, 0.01) if t == 1 and raised == 1 else 0.3
    yield w, None


def _first_raise(problem: Problem) -> float:
    """The factor by which the ridge is raised at first.

    Where the weights are many enough to separate the classes, the loss rises like a wall wherever
    a row changes sides, and Newton's steps keep hitting one. A ridge that is near the curvature of
    a single row keeps them short, and the optimum can be followed from there as it relaxes.
    """
    crowding = min(problem.start.size / problem.n, 1)
    if not problem.l2 or problem.loss.task == "regression" or crowding < 0.01:
        return 1.0
    first = 0.3 * crowding * problem.L_mean / (problem.n * problem.l2)
    return float(np.clip(first, 1, MOST_RAISED))


def _cheapened(problem: Problem, hessian: Hessian) -> Hessian:
    """Nearly the same matrix, with faster products. The gradient alone decides where steps end."""
    if not problem.design.dense:
        hessian = _without_flat_rows(problem, hessian)
    if problem.classes > 1 and hessian.product_cost > LARGE_PRODUCT:
        # A product's error grows with the root of the condition number.
        hessian.is_rough = 1e-15 < problem.L_mean < min(1e12 * problem.l2, 1e15)
    return hessian


def _without_flat_rows(problem: Problem, hessian: Hessian) -> Hessian:
    """Leaves out rows that, all together, curve no direction more than the ridge does."""
    traces = hessian.curvature.reshape(hessian.n, -1).sum(axis=1) * problem.row_norms2 / hessian.n
    ascending = np.sort(traces)
    spare = min(hessian.ridge.flat[0], 0.01 * ascending.sum())
    flat = np.searchsorted(ascending.cumsum(), spare)
    if flat < 0.1 * hessian.n:
        return hessian
    return hessian.on_rows(np.flatnonzero(traces >= ascending[flat]))
