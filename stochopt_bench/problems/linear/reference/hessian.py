"""The matrix A' D A / n + diag(ridge) of a Newton step, with D the curvature at each margin."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stochopt_bench.problems.linear.design import Design
from stochopt_bench.problems.linear.problem import Problem

TRACE = 1e-14
ALL = slice(None)


class Hessian:
    """For a scalar loss. Vectors have the shape of the weights."""

    # A product with the rest of a penalty's Hessian, if that is not diagonal.
    coupling: Callable[[np.ndarray], np.ndarray] | None = None
    is_rough = False  # whether products read the data in float32

    def __init__(self, design: Design, curvature: np.ndarray, ridge: np.ndarray) -> None:
        self.design, self.curvature, self.ridge = design, curvature, ridge
        self.n = design.n

    def slope_change(self, dz: np.ndarray, rows: slice = ALL) -> np.ndarray:
        """The change in the slopes that a small change in the margins of these rows makes."""
        return self.curvature[rows] * dz

    def _rough_slope_change(self, dz: np.ndarray, rows: slice) -> np.ndarray:
        # Some processors are very slow on numbers that are close to underflow.
        return (self.slope_change(dz, rows) + 1e-30).astype(np.float32)

    def dot(self, v: np.ndarray) -> np.ndarray:
        product = self.ridge * v
        if self.is_rough:
            size = np.linalg.norm(v) or 1.0  # v itself may be too small for float32
            unit = np.divide(v, size, out=np.empty_like(v, np.float32), casting="same_kind")
            rough = self.design.in_float32.gram_product(unit, self._rough_slope_change)
            product += rough * (size / self.n)
        else:
            product += self.design.gram_product(v, self.slope_change) / self.n
        if self.coupling:
            product += self.coupling(v)
        return product

    def project(self, v: np.ndarray) -> np.ndarray:
        """Remove, in place, the directions that the solution is known not to have."""
        return v

    @cached_property
    def is_ridged(self) -> bool:
        """Whether all weights but the intercept have the same ridge, as with l2 alone."""
        ridge = self.ridge[: self.design.d]
        return bool(ridge.size and 0 < ridge.min() == ridge.max())

    def term_traces(self) -> np.ndarray:
        """Each row's D is a sum of terms v v', one for each margin. This is |v|^2 of them all."""
        return self.curvature[:, None].copy()

    def term_vectors(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The v of some of those terms."""
        return np.sqrt(self.curvature[rows, None])

    def on_rows(self, rows: np.ndarray) -> "Hessian":
        """Without the other rows' terms."""
        curvature = self.curvature[rows] * (len(rows) / self.n)
        return Hessian(self._design_on(rows), curvature, self.ridge)

    def _design_on(self, rows: np.ndarray) -> Design:
        return type(self.design)(self.design.X[rows], self.design.intercept)

    @cached_property
    def data_diagonal(self) -> np.ndarray:
        return self.design.column_squares(self.curvature) / self.n

    def block(self, chosen: np.ndarray) -> np.ndarray:
        """The dense submatrix for a mask of weights."""
        block = self.design.columns(chosen).gram(self.curvature / self.n)
        block[np.diag_indices_from(block)] += self.ridge[chosen]
        return block

    def block_cost(self, chosen: np.ndarray) -> float:
        return self.design.gram_cost * chosen.mean()

    @property
    def product_cost(self) -> float:
        """The time that `dot` takes, in BLAS multiplications."""
        classes = self.ridge[0].size
        per_entry = 25 + 3 * classes if self.design.dense else 35 + 15 * classes
        return per_entry * self.design.X.size + 100 * (self.ridge.size + self.n * classes) + 1e6


class SoftmaxHessian(Hessian):
    """Each row's D is s (diag(p) - p p'), with p its class probabilities and s its weight."""

    def __init__(
        self,
        design: Design,
        p: np.ndarray,
        weighted_p: np.ndarray,
        ridge: np.ndarray,
        centred: slice,
    ) -> None:
        super().__init__(design, weighted_p * (1 - p), ridge)
        self.p, self.weighted_p = p, weighted_p
        self.centred = centred  # the weights' rows that sum to zero over the classes at the optimum
        self.is_centred = centred.start == 0

    def slope_change(self, dz: np.ndarray, rows: slice = ALL) -> np.ndarray:
        return self.weighted_p[rows] * (dz - np.einsum("ik,ik->i", self.p[rows], dz)[:, None])

    def project(self, v: np.ndarray) -> np.ndarray:
        # The loss ignores a shift common to all classes, which leaves that direction nearly flat.
        part, classes = v[self.centred], v.shape[1]
        part -= (part @ np.full(classes, 1 / classes))[:, None]
        return v

    def term_traces(self) -> np.ndarray:
        # The terms are s p_k (e_k - p)(e_k - p)'.
        lengths2 = 1 - 2 * self.p + np.einsum("ik,ik->i", self.p, self.p)[:, None]
        return self.weighted_p * np.maximum(lengths2, 0)

    def term_vectors(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        vectors = -self.p[rows]
        vectors[np.arange(len(rows)), classes] += 1
        return vectors * np.sqrt(self.weighted_p[rows, classes, None])

    def on_rows(self, rows: np.ndarray) -> Hessian:
        weighted_p = self.weighted_p[rows] * (len(rows) / self.n)
        return SoftmaxHessian(
            self._design_on(rows), self.p[rows], weighted_p, self.ridge, self.centred
        )

    def block(self, chosen: np.ndarray) -> np.ndarray:
        used = np.asarray(chosen.any(axis=1))
        design = self.design.columns(used)
        columns, classes = np.nonzero(chosen[used])
        block, p = np.zeros((len(columns), len(columns))), np.sqrt(self.p * self.weighted_p)
        for span in design.spans(len(columns), multiple=256):
            spread = design.explicit(span, dense=True)[:, columns] * p[span][:, classes]
            block -= spread.T @ spread
        for k in np.unique(classes):
            own = np.flatnonzero(classes == k)
            block[np.ix_(own, own)] = self.design.columns(chosen[:, k]).gram(self.curvature[:, k])
        block /= self.n
        block[np.diag_indices_from(block)] += self.ridge[chosen]
        return block

    def block_cost(self, chosen: np.ndarray) -> float:
        return self.n * chosen.sum() * (chosen.sum() + 300.0)


def ridge_of(problem: Problem) -> np.ndarray:
    ridge = np.full(problem.shape, problem.l2)
    ridge[problem.d :] = 0
    return ridge


def hessian_at(problem: Problem, z: np.ndarray, y: np.ndarray, ridge: np.ndarray) -> Hessian:
    """The Hessian where the margins are z."""
    loss = problem.loss
    if problem.classes > 1:
        odds = np.exp(z - z.max(axis=1, keepdims=True))
        p = odds / odds.sum(axis=1, keepdims=True)
        centred = slice(problem.d if problem.l1 or problem.penalty.extra else 0, None)
        return SoftmaxHessian(problem.design, p, problem.weighted(p), ridge, centred)
    if loss.curvature:
        curvature = np.broadcast_to(loss.curvature(z, y), z.shape)
    else:
        h = 1e-6 * (1 + abs(z))
        curvature = np.maximum((loss.slope(z + h, y) - loss.slope(z - h, y)) / (2 * h), 0)
    # Where a loss is linear, a trace of curvature keeps the step of a free weight finite.
    if not (problem.l2 or problem.l1) or curvature.max() < TRACE:
        curvature = np.maximum(curvature, TRACE)
    return Hessian(problem.design, problem.weighted(curvature), ridge)
