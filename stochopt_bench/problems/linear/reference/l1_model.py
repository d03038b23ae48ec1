"""The quadratic model of one proximal Newton step, and how it is minimised.

Coordinate descent finds the weights' signs (Yuan, Ho and Lin, 2012). Conjugate gradients with the
signs held fixed then do what would take it thousands of sweeps.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from stochopt_bench.problems.linear import threads
from stochopt_bench.problems.linear.design import Design
from stochopt_bench.problems.linear.problem import Problem
from stochopt_bench.problems.linear.reference import column_loops
from stochopt_bench.problems.linear.reference.factors import (
    MAX_FACTOR,
    Cholesky,
    Inverse,
    cholesky_cost,
)
from stochopt_bench.problems.linear.reference.hessian import SoftmaxHessian, hessian_at
from stochopt_bench.problems.penalties.total import soft_threshold

ROUNDS_PER_STEP = 2
SWEEPS_PER_ROUND = 5
SETTLED = 0.001  # a sweep that changes a smaller share of the signs is the last of its round
SOLVES_PER_ROUND = 3
MAX_CG_STEPS = 60
STEPS_WITHOUT_FACTOR = 20
NEGLIGIBLE_LEVERAGE = 1e-4
LEAST_RIDGE = 1e-14  # as a share of the diagonal; some directions have no other curvature
PIECE = 2**19  # entries that repay a thread's time
ENTRY_COST = 40  # of reading one entry of a column, in BLAS multiplications


class L1Model:
    """The objective near w, as a quadratic plus the l1 penalty, in the weights that a mask picks.

    Its vectors have one entry for each of those weights, ordered by class.

    Args:
        problem: It has an l1 penalty, and no `penalty`.
        columns: Its matrix A.
        w: The point.
        z: The margins there.
        gradient: Of the objective's smooth part there.
        mask: The weights that may move.
        damping: Curvature to add, as a share of the most that each weight can have.

    Attributes:
        needs_factor: Whether the diagonal has proved too slow a preconditioner. It can be set from
            the model before this one.
    """

    def __init__(
        self,
        problem: Problem,
        columns: sparse.csc_array,
        w: np.ndarray,
        z: np.ndarray,
        gradient: np.ndarray,
        mask: np.ndarray,
        damping: float,
    ) -> None:
        self.work = 0.0  # in BLAS multiplications
        self.columns = (
            columns.indptr.astype(np.uint64),
            columns.indices.view(np.uint32),
            columns.data,
        )
        self.matrix = columns
        self.needs_factor = False
        self._factor: Inverse | None = None
        classes, numbers = np.nonzero(mask.reshape(len(w), -1).T)
        self.chosen = np.ascontiguousarray(numbers), np.ascontiguousarray(classes)
        self.lengths = np.diff(columns.indptr)[numbers]
        self._pieces = _whole_classes(classes, self.lengths)
        self.w, self.gradient = self._gather(w), self._gather(gradient)
        self.l1 = problem.l1 * (numbers < problem.d)

        hessian = hessian_at(problem, z, problem.targets(), w)
        self.full_product_cost = hessian.product_cost
        if isinstance(hessian, SoftmaxHessian):
            self.c, self.p = _by_class(hessian.weighted_p / len(z)), _by_class(hessian.p)
        else:
            self.c = _by_class(hessian.curvature / len(z))
            self.p = np.zeros_like(self.c)
        with_itself = *self.chosen, self.chosen[1]
        of_data = column_loops.couplings(self.columns, with_itself, (self.c, 1 - self.p))
        self.ridge = problem.l2 * (numbers < problem.d) + LEAST_RIDGE * of_data
        self.ridge += damping * problem.hessian_diagonal[numbers]
        self.diagonal = of_data + self.ridge

    def _gather(self, weights: np.ndarray) -> np.ndarray:
        return weights.reshape(len(weights), -1)[self.chosen]

    def margins(self, v: np.ndarray) -> np.ndarray:
        """The change in the margins that the move v makes, as [class][row]."""
        dz = np.zeros_like(self.c)

        def add(piece: slice) -> None:
            column_loops.margins(self.columns, self._some(piece), v[piece], dz)

        threads.each(add, self._pieces)
        self.work += ENTRY_COST * (self.lengths @ (v != 0) + dz.size)
        return dz

    def _some(self, weights: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.chosen[0][weights], self.chosen[1][weights]

    def _slope_change(self, dz: np.ndarray) -> np.ndarray:
        return self.c * (dz - np.einsum("ki,ki->i", self.p, dz))

    def _product(self, v: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The Hessian times v, at the `wanted` entries; 0 elsewhere."""
        product, change = np.zeros_like(v), self._slope_change(self.margins(v))

        def fill(piece: slice) -> None:
            weights = piece.start + np.flatnonzero(wanted[piece])
            product[weights] = column_loops.transposed(self.columns, self._some(weights), change)

        threads.each(fill, self._pieces)
        self.work += ENTRY_COST * self.lengths[wanted].sum()
        return product + self.ridge * v * wanted

    def l1_change(self, start: np.ndarray, move: np.ndarray) -> float:
        """The change in the l1 penalty, without the cancellation of subtracting two norms."""
        same_sign = start * (start + move) > 0
        return self.l1 @ np.where(same_sign, np.sign(start) * move, abs(start + move) - abs(start))

    def minimise(self, rng: np.random.Generator) -> np.ndarray:
        """A move that shrinks the model's least subgradient, tenfold if the rounds suffice."""
        move, everywhere = np.zeros_like(self.w), np.ones(len(self.w), bool)
        # Where solves are dear, less will do: the signs and the curvature will soon have changed.
        reduction = 0.3 if self.needs_factor else 0.1
        goal = reduction * self._size(self._least(move, self.gradient))
        for _ in range(ROUNDS_PER_STEP):
            self._sweep(move, rng)
            slopes = self.gradient + self._product(move, everywhere)
            if self._size(self._least(move, slopes)) <= goal:
                break
            move = self._within_signs(move, slopes, goal)
        return move

    def _sweep(self, move: np.ndarray, rng: np.random.Generator) -> None:
        """Improve the move in place by coordinate descent, until the signs settle."""
        terms = self.w, self.gradient, self.ridge, self.diagonal, self.l1
        dz = self.margins(move)
        state = move, dz, np.einsum("ki,ki->i", self.p, dz)
        for _ in range(SWEEPS_PER_ROUND):
            signs, order = np.sign(self.w + move), rng.permutation(len(move))
            column_loops.descend(self.columns, self.chosen, (self.c, self.p), terms, order, *state)
            self.work += 3 * ENTRY_COST * self.lengths.sum()
            if (signs != np.sign(self.w + move)).sum() <= SETTLED * len(move):
                break

    def _least(self, move: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        point = self.w + move
        return np.where(point, slopes + self.l1 * np.sign(point), soft_threshold(slopes, self.l1))

    def _size(self, v: np.ndarray) -> float:
        return float(np.sqrt(v @ (v / self.diagonal)))

    def _preconditioner(self, free: np.ndarray) -> Inverse:
        by_class = self._within_classes(free)
        if len(self.c) == 1:
            return by_class
        by_column = self._within_columns(free)
        return lambda residual: by_class(residual) + by_column(residual)

    def _within_columns(self, free: np.ndarray) -> Inverse:
        """Exact among one column's weights, whose common shift hardly changes the softmax loss."""
        weights, (columns, classes) = np.flatnonzero(free), self.chosen
        shape = len(free), self.matrix.shape[1]
        owners = sparse.csr_array((np.ones(len(weights)), (weights, columns[weights])), shape=shape)
        pairs = sparse.triu(owners @ owners.T, 1).tocoo()
        chosen = columns[pairs.row], classes[pairs.row], classes[pairs.col]
        pairs.data = -column_loops.couplings(self.columns, chosen, (self.c, self.p))
        self.work += ENTRY_COST * self.lengths[pairs.row].sum()
        return splu(
            sparse.csc_array(pairs + pairs.T + sparse.diags_array((1 + 1e-12) * self.diagonal))
        ).solve

    def _within_classes(self, free: np.ndarray) -> Inverse:
        """Exact among one class's weights, which long rows tie together."""

        def factorise(weights: np.ndarray) -> tuple[Inverse, float]:
            own = self.chosen[1][weights[0]]
            curvature = self.c[own] * (1 - self.p[own])
            part = self.matrix[:, self.chosen[0][weights]].tocsr()
            leverage = curvature * (part.power(2) @ (1 / self.diagonal[weights]))
            rows = np.flatnonzero(leverage > NEGLIGIBLE_LEVERAGE)
            design = Design(part[rows], intercept=False)
            block = design.gram(curvature[rows])
            np.fill_diagonal(block, self.diagonal[weights])
            return Cholesky(block), design.gram_cost + cholesky_cost(len(weights))

        groups = [np.flatnonzero(free & (self.chosen[1] == own)) for own in range(len(self.c))]
        groups = [weights for weights in groups if 0 < len(weights) <= MAX_FACTOR]
        factors = threads.each(factorise, groups)
        self.work += sum(cost for _, cost in factors)

        def apply(residual: np.ndarray) -> np.ndarray:
            scaled = residual / self.diagonal
            for weights, (inverse, _) in zip(groups, factors, strict=True):
                scaled[weights] = inverse(residual[weights])
            return scaled

        return apply

    def _solve(self, rhs: np.ndarray, free: np.ndarray, goal: float) -> np.ndarray:
        """Conjugate gradients, which buy a factorisation once the diagonal has proved too slow."""
        inverse = self._factor or (lambda residual: residual / self.diagonal)
        step, residual = np.zeros_like(rhs), rhs * free
        direction = inverse(residual) * free
        size = residual @ direction
        for count in range(MAX_CG_STEPS):
            if self._size(residual) <= goal:
                break
            if not self._factor and (self.needs_factor or count >= STEPS_WITHOUT_FACTOR):
                self._factor, self.needs_factor = self._preconditioner(free), True
                return step + self._solve(residual, free, goal)
            image = self._product(direction, free)
            if not direction @ image > 0:
                break
            length = size / (direction @ image)
            step += length * direction
            residual -= length * image
            scaled = inverse(residual) * free
            size, previous = residual @ scaled, size
            direction = scaled + size / previous * direction
        return step

    def _within_signs(self, move: np.ndarray, slopes: np.ndarray, goal: float) -> np.ndarray:
        """Solve for the nonzero weights. Any that would change sign stop at zero."""
        point = self.w + move
        free = (point != 0) | (self.l1 == 0)
        self._factor = None  # it was for other signs
        rhs, step = -self._least(move, slopes), np.zeros_like(move)
        for _ in range(SOLVES_PER_ROUND):
            step += self._solve(rhs - self._product(step, free), free, 0.5 * goal)
            crossed = ((point + step) * point < 0) & (self.l1 > 0)
            step[crossed], free = -point[crossed], free & ~crossed
            if self._gain(point, slopes, step) > 0:
                return np.where(free, move + step, -self.w)
        for length in 0.5 ** np.arange(1, 6):
            if self._gain(point, slopes, length * step) > 0:
                return move + length * step
        return move

    def _gain(self, point: np.ndarray, slopes: np.ndarray, step: np.ndarray) -> float:
        dz = self.margins(step)
        curved = np.vdot(dz, self._slope_change(dz)) + step @ (self.ridge * step)
        return -(slopes @ step + self.l1_change(point, step) + curved / 2)


def _by_class(per_row: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(per_row.reshape(len(per_row), -1).T)


def _whole_classes(classes: np.ndarray, lengths: np.ndarray) -> list[slice]:
    """Ranges of weights for threads. No two share a class, so none write to the same margins."""
    marks = np.searchsorted(lengths.cumsum(), np.arange(PIECE, lengths.sum(), PIECE))
    edges = np.unique([0, *np.searchsorted(classes, classes[marks]), len(classes)])
    return [slice(*ends) for ends in pairwise(edges)]
