"""A preconditioner for the softmax loss, whose exact Hessian costs too much to form.

A row's diag(p) - p p' is the sum of p_k p_l (e_k - e_l)(e_k - e_l)' over pairs of classes. A small
sample of these terms is close to the Hessian in every direction, if each is drawn in proportion to
its leverage (Spielman and Srivastava, 2011). The factor before this one estimates the leverages.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from stochopt_bench.problems.linear import threads
from stochopt_bench.problems.linear.reference.factors import (
    FLOAT32_JITTER,
    Cholesky,
    FactorPlan,
    Inverse,
    cholesky_cost,
)
from stochopt_bench.problems.linear.reference.hessian import SoftmaxHessian

MOST_WEIGHTS = 8000  # in a factor, which then takes up to 512 MB
TERMS_PER_WEIGHT = 16  # so many leave a condition number of about 3
PROBES = 12  # random vectors that estimate the leverages
BLURRED_SHARE = 0.002  # of all directions, which may be too flat for a factor in float32


class PairTerms(NamedTuple):
    """Each is a row, a pair of classes (numbered k * classes + l, for k > l) and a coefficient."""

    rows: np.ndarray
    pairs: np.ndarray
    sizes: np.ndarray


def plan_softmax(hessian: SoftmaxHessian, previous: Inverse | None) -> FactorPlan:
    """For a Hessian whose ridge is the same for all weights but the intercept."""
    probes = None
    dtype: np.dtype = np.dtype(np.float32)
    if isinstance(previous, SampledFactor):
        probes = previous.probes
        if previous.blurred_by_float32 > BLURRED_SHARE * hessian.ridge.size:
            dtype = np.dtype(np.float64)
    width, classes = hessian.ridge.shape
    size, pairs = width * (classes - 1), classes * (classes - 1) / 2
    terms = min(TERMS_PER_WEIGHT * size, hessian.n * (classes - 1))
    sampling = terms * width * (width + 200.0) + 2e6 * pairs + 8 * hessian.product_cost
    share = dtype.itemsize / 8
    cost, use = share * (sampling + cholesky_cost(size)), share * 15 * size**2
    return FactorPlan(cost, use, 200, partial(SampledFactor, hessian, probes, dtype))


class SampledFactor:
    """Inverts an estimate of the Hessian, with the last class's weights held at zero.

    Attributes:
        probes: Random weights whose covariance is that inverse, as [column][class][probe].
        blurred_by_float32: About how many directions are too flat for that precision.
    """

    def __init__(self, hessian: SoftmaxHessian, probes: np.ndarray | None, dtype: np.dtype) -> None:
        diagonal = hessian.data_diagonal + hessian.ridge
        # Columns are scaled to about unit curvature, so that float32 cannot overflow.
        self._scale = 1 / np.sqrt(diagonal.mean(axis=1) + 1e-250)
        matrix = _assemble(hessian, _sample(hessian, probes), self._scale, dtype)
        self._factor = Cholesky(matrix)
        noise = np.random.default_rng(0).standard_normal((PROBES, len(matrix)))
        self.probes = np.dstack([self._as_weights(x) for x in self._factor.solve_upper(noise.T).T])
        flatness = np.vdot(np.square(self.probes).mean(axis=2), diagonal)
        self.blurred_by_float32 = flatness * max(self._factor.jitter, FLOAT32_JITTER)

    def __call__(self, r: np.ndarray) -> np.ndarray:
        return self._as_weights(self._factor((self._scale * r[:, :-1].T).ravel()))

    def _as_weights(self, x: np.ndarray) -> np.ndarray:
        by_class = self._scale * x.reshape(-1, len(self._scale))
        return np.column_stack([*by_class, np.zeros_like(self._scale)])


def _sample(hessian: SoftmaxHessian, probes: np.ndarray | None) -> PairTerms:
    """Terms whose sum has the Hessian of the loss as its mean.

    Each row offers only the pairs of one class, its hub, which is usually its likeliest.
    """
    p, (width, classes) = hessian.p, hessian.ridge.shape
    as_hub = np.square(p) / np.square(p).sum(axis=1, keepdims=True)
    marks = np.random.default_rng(0).uniform(1e-9, 1 - 1e-9, (hessian.n, 1))
    hubs = (as_hub.cumsum(axis=1) >= marks).argmax(axis=1)
    at_hub = np.arange(hessian.n), hubs
    # Either class of a pair may be the hub, so the chances of both add up.
    sizes = hessian.weighted_p * p[at_hub][:, None] / (as_hub + as_hub[at_hub][:, None])
    sizes[at_hub] = 0
    sizes, others = sizes.ravel() / hessian.n, np.arange(classes)
    pairs = (np.maximum.outer(hubs, others) * classes + np.minimum.outer(hubs, others)).ravel()
    leverages = np.minimum(sizes * _variances(hessian, probes, hubs).ravel(), 1)
    # Terms that the last factor missed are overrated, but a pair has only `width` directions.
    leverages /= np.maximum(np.bincount(pairs, leverages) / width, 1)[pairs]
    chances = _chances(leverages, TERMS_PER_WEIGHT * width * (classes - 1))
    drawn = np.flatnonzero(np.diff(np.floor(chances.cumsum()), prepend=0))
    return PairTerms(drawn // classes, pairs[drawn], sizes[drawn] / chances[drawn])


def _variances(hessian: SoftmaxHessian, probes: np.ndarray | None, hubs: np.ndarray) -> np.ndarray:
    """Of each margin less its hub's, under the probes; without them, a guess."""
    design = hessian.design
    if probes is None:
        return np.broadcast_to(design.row_rarity[:, None], hessian.p.shape)

    def of_rows(span: slice) -> np.ndarray:
        margins = design.take(span).dot(probes.reshape(len(probes), -1))
        margins = margins.reshape(-1, *probes.shape[1:])
        margins -= margins[np.arange(len(margins)), hubs[span], None]
        return np.einsum("ikm,ikm->ik", margins, margins) / PROBES

    return np.concatenate(threads.each(of_rows, list(design.spans(probes[0].size))))


def _chances(scores: np.ndarray, total: int) -> np.ndarray:
    """In proportion to the scores but at most 1, and adding up to nearly `total`."""
    chances = scores
    for _ in range(4):
        chances = np.minimum(chances / (chances.sum() or 1.0) * total, 1)
    return chances


def _assemble(
    hessian: SoftmaxHessian, terms: PairTerms, scale: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """The lower triangle of the terms' sum plus the ridge, ordered by class, on scaled columns."""
    width, classes = hessian.ridge.shape
    kept = classes - 1

    def gram(chosen: np.ndarray) -> np.ndarray:
        total = np.zeros((width, width), dtype)
        for some in np.array_split(chosen, 1 + len(chosen) // 2048):
            part = hessian.design.explicit(terms.rows[some], dense=True)
            part *= scale
            part = part.astype(dtype, copy=False)
            part *= np.sqrt(terms.sizes[some]).astype(dtype)[:, None]
            total += part.T @ part
        return total

    order = np.argsort(terms.pairs, kind="stable")
    pairs, starts = np.unique(terms.pairs[order], return_index=True)
    blocks: np.ndarray = np.zeros((kept, width, kept, width), dtype)
    for pair, block in zip(pairs, threads.each(gram, np.split(order, starts)[1:]), strict=True):
        high, low = divmod(pair, classes)
        blocks[low, :, low] += block
        if high < kept:
            blocks[high, :, high] += block
            blocks[high, :, low] -= block
    matrix, own = blocks.reshape(kept * width, -1), np.arange(width)
    # A column that few rows have may have been missed.
    exact, found = (hessian.data_diagonal[:, :kept].T * scale**2).ravel(), matrix.diagonal()
    np.fill_diagonal(matrix, np.where(found < 0.3 * exact, exact, found))
    ridge = hessian.ridge[:, 0] * scale**2
    blocks[:, own, :, own] += np.multiply.outer(ridge, np.eye(kept) - 1 / classes)
    return matrix
