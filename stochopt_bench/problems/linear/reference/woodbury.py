"""Preconditioners for wide data: a diagonal, and Woodbury's identity for the terms that stand out.

Where columns outnumber rows, most eigenvalues of the Hessian equal the ridge. The large ones come
from a few long rows that are hard to classify.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from stochopt_bench.problems.linear.design import scale_columns, to_dense
from stochopt_bench.problems.linear.reference.factors import (
    Cholesky,
    FactorPlan,
    Inverse,
    cholesky_cost,
)
from stochopt_bench.problems.linear.reference.hessian import Hessian

DIAGONAL_SHARE = 0.1  # of the other terms' diagonal; all of it would scatter equal eigenvalues
MOST_TERMS = 3000


def suits_few_terms(hessian: Hessian) -> bool:
    """Whether `from_few_terms` repays its cost at every Newton step."""
    return not hessian.design.dense and hessian.design.d > hessian.n and hessian.is_ridged


def from_few_terms(hessian: Hessian) -> Inverse:
    """Exact on as many of the largest terms as can be factorised in the time of a few products."""
    return _from_largest_terms(hessian, min(int(np.sqrt(hessian.product_cost / 400)), MOST_TERMS))


def plan_many_terms(hessian: Hessian) -> FactorPlan:
    """The same with so many terms that to use the factor costs about half a product."""
    terms = min(int(np.sqrt(hessian.product_cost / 30)), MOST_TERMS)
    return _plan(hessian, terms, partial(_from_largest_terms, hessian, terms))


def plan_rows(hessian: Hessian, rows: np.ndarray, inverse: np.ndarray) -> FactorPlan:
    """For a scalar loss: exact on these rows, beside a diagonal of which `inverse` is 1 over."""
    return _plan(
        hessian, len(rows), partial(_woodbury, hessian, rows, np.zeros_like(rows), inverse)
    )


def _plan(hessian: Hessian, terms: int, make: Callable[[], Inverse]) -> FactorPlan:
    design, share = hessian.design, min(terms / hessian.n, 1)
    gram = (1 if design.dense else 30) * terms * share * design.X.size
    use = 15.0 * terms**2 + share * hessian.product_cost
    return FactorPlan(gram + cholesky_cost(terms), use, 200, make)


def _from_largest_terms(hessian: Hessian, most: int) -> Inverse:
    """Exact on so many terms of rank one, for a Hessian whose ridge is the same for all weights."""
    design, traces = hessian.design, hessian.term_traces()
    sizes = (traces * design.row_squares()[:, None]).ravel()
    most = min(most, len(sizes))
    largest = np.sort(np.argpartition(-sizes, most - 1)[:most])
    rows, classes = np.divmod(largest, traces.shape[1])
    traces[rows, classes] *= 1e-7  # beside a smaller diagonal, the identity would cancel
    others = design.column_squares(traces.mean(axis=1)) / hessian.n
    inverse = 1 / (hessian.ridge.flat[0] + DIAGONAL_SHARE * others)
    return _woodbury(hessian, rows, classes, inverse)


def _woodbury(
    hessian: Hessian, rows: np.ndarray, classes: np.ndarray, inverse: np.ndarray
) -> Inverse:
    """Inverts a diagonal plus some of the Hessian's terms.

    Args:
        hessian: It gives the terms.
        rows: The row of each term, in order.
        classes: The class of each term.
        inverse: 1 over the diagonal, for each column.
    """
    vectors = hessian.term_vectors(rows, classes) / np.sqrt(hessian.n)
    distinct, starts, places = np.unique(rows, return_index=True, return_inverse=True)
    part = hessian.design.explicit(distinct)
    scaled = scale_columns(part, inverse).T
    kernel = to_dense(part @ scaled)[np.ix_(places, places)]
    kernel *= vectors @ vectors.T
    kernel[np.diag_indices_from(kernel)] += 1
    inner = Cholesky(kernel)

    def apply(r: np.ndarray) -> np.ndarray:
        x = inverse[:, None] * r.reshape(len(r), -1)
        sizes = inner(np.einsum("ik,ik->i", vectors, (part @ x)[places]))
        x -= scaled @ np.add.reduceat(sizes[:, None] * vectors, starts)
        return x.reshape(r.shape)

    return apply
