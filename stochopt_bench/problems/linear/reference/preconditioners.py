"""Approximate inverses of a Hessian. They decide how fast a solve is, never what it returns."""

from functools import partial

import numpy as np

from stochopt_bench.problems.linear.reference.factors import (
    MAX_FACTOR,
    Cholesky,
    FactorPlan,
    Inverse,
    cholesky_cost,
    reciprocal,
)
from stochopt_bench.problems.linear.reference.hessian import Hessian, SoftmaxHessian
from stochopt_bench.problems.linear.reference.softmax_factors import MOST_WEIGHTS, plan_softmax
from stochopt_bench.problems.linear.reference.woodbury import plan_many_terms, plan_rows


def jacobi(hessian: Hessian, stiff: bool = True) -> Inverse:
    """The inverse of the diagonal."""
    # With more columns than rows most eigenvalues equal the ridge, and the full diagonal would
    # scatter them. Hsia, Chiang and Lin (2018) also keep a hundredth of it.
    share = 0.01 if hessian.design.d > hessian.n and not stiff else 1
    return partial(np.multiply, reciprocal(share * hessian.data_diagonal + hessian.ridge))


def plan_factor(hessian: Hessian, stiff: bool, previous: Inverse | None) -> FactorPlan | None:
    """The cheapest useful factorisation, given the one that is in use.

    A stiff Hessian, as interior-point methods give, is dominated by some weights or some rows,
    and a factorisation of those alone is worth having.
    """
    if isinstance(hessian, SoftmaxHessian) and hessian.is_centred and hessian.is_ridged:
        if hessian.ridge[:, 1:].size <= MOST_WEIGHTS:
            return plan_softmax(hessian, previous)
        return plan_many_terms(hessian)
    design, ridge = hessian.design, hessian.ridge
    plans = []
    chosen = np.ones(ridge.shape, bool)
    if stiff and ridge.size > 500:
        chosen = ridge < 10 * hessian.data_diagonal
    if 0 < (size := int(chosen.sum())) <= MAX_FACTOR:
        cost = hessian.block_cost(chosen) + cholesky_cost(size)
        uses = 10 if chosen.all() else 200
        plans.append(FactorPlan(cost, 15.0 * size**2, uses, partial(_by_weights, hessian, chosen)))
    if ridge.ndim == 1 and size > min(design.n, 500) and ridge[: design.d].all():
        least = ridge[: design.d].min()
        if least < ridge.max():
            # Woodbury's identity cancels on weights whose ridge is tiny beside their curvature.
            least = np.clip(1e-8 * hessian.data_diagonal, least, ridge.max())
        inverse = 1 / np.maximum(ridge, least)
        rows = np.flatnonzero(hessian.curvature > 0)
        if stiff:
            leverage = hessian.curvature * design.row_squares(inverse) / hessian.n
            rows = np.flatnonzero(leverage > 1)
        if 0 < len(rows) <= MAX_FACTOR:
            plans.append(plan_rows(hessian, rows, inverse))
    return min(plans, key=lambda plan: plan.cost, default=None)


def _by_weights(hessian: Hessian, chosen: np.ndarray) -> Inverse:
    """Exact on the chosen weights, and diagonal on the others."""
    block = Cholesky(hessian.block(chosen))
    rest = np.empty_like if chosen.all() else jacobi(hessian)

    def apply(r: np.ndarray) -> np.ndarray:
        x = rest(r)
        x[chosen] = block(r[chosen])
        return x

    return apply
