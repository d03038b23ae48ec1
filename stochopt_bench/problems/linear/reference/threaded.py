"""A problem whose products with the data are shared among threads, once they are large."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
from scipy import sparse

from stochopt_bench.problems.linear import threads
from stochopt_bench.problems.linear.design import Design, SlopeChange
from stochopt_bench.problems.linear.problem import Problem

PIECE = 2**24  # multiplications that repay a thread's time
MOST_PIECES = 16
CACHED = 2**18  # numbers that stay in the cache between two products


class ThreadedDense(Design):
    """Each thread takes some rows, a few at a time."""

    def _pieces(self, v: np.ndarray) -> list[list[slice]]:
        """The rows of each piece of a product with v, in blocks that fit the cache."""
        count = min(self.X.size * v[0].size // PIECE, MOST_PIECES)
        if count < 2:
            return [[slice(None)]]
        step = max(CACHED // self.d, 32)
        pieces = np.array_split(np.arange(0, self.n, step), count)
        return [[slice(start, start + step) for start in piece] for piece in pieces if piece.size]

    def _sum(self, term: Callable[[slice], np.ndarray], v: np.ndarray) -> np.ndarray:
        sums = threads.each(lambda piece: reduce(np.add, map(term, piece)), self._pieces(v))
        return reduce(np.add, sums)

    def _dot(self, w: np.ndarray) -> np.ndarray:
        product = np.empty((self.n, *w.shape[1:]), w.dtype)

        def fill(piece: list[slice]) -> None:
            for rows in piece:
                np.matmul(self.X[rows], w, out=product[rows])

        threads.each(fill, self._pieces(w))
        return product

    def _transpose_dot(self, u: np.ndarray) -> np.ndarray:
        return self._sum(lambda rows: self.X[rows].T @ u[rows], u)

    def gram_product(self, v: np.ndarray, slope_change: SlopeChange) -> np.ndarray:
        def term(rows: slice) -> np.ndarray:
            part = self.take(rows)
            return part.transpose_dot(slope_change(part.dot(v), rows))

        return self._sum(term, v)

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        # The pieces' results together take a quarter of the data's memory at most.
        count = min(int(self.gram_cost) // (10 * PIECE), self.n // (4 * self.width), MOST_PIECES)
        edges = np.linspace(0, self.n, max(count, 1) + 1).astype(int)

        def term(rows: slice) -> np.ndarray:
            return self.take(rows).gram(None if weights is None else weights[rows])

        return reduce(np.add, threads.each(term, [slice(*ends) for ends in pairwise(edges)]))


class ThreadedSparse(Design):
    """Each thread finds some entries of the result."""

    def _is_large(self, v: np.ndarray) -> bool:
        return 8 * self.X.size * v[0].size >= 2 * PIECE

    def _dot(self, w: np.ndarray) -> np.ndarray:
        if not self._is_large(w):
            return super()._dot(w)
        return np.concatenate(threads.each(lambda piece: piece @ w, self._row_pieces))

    def _transpose_dot(self, u: np.ndarray) -> np.ndarray:
        if not self._is_large(u):
            return super()._transpose_dot(u)
        return np.concatenate(threads.each(lambda piece: piece @ u, self._column_pieces))

    @cached_property
    def _row_pieces(self) -> list[sparse.csr_array]:
        return _equal_pieces(sparse.csr_array(self.X))

    @cached_property
    def _column_pieces(self) -> list[sparse.csr_array]:
        return _equal_pieces(sparse.csr_array(self.X.T))


def _equal_pieces(matrix: sparse.csr_array) -> list[sparse.csr_array]:
    shares = np.linspace(0, matrix.nnz, MOST_PIECES + 1)[1:-1]
    edges = [0, *np.searchsorted(matrix.indptr, shares), matrix.shape[0]]
    return [matrix[start:stop] for start, stop in pairwise(edges)]


@dataclass(frozen=True, eq=False, repr=False)
class ThreadedProblem(Problem):
    """For the reference solve alone: the methods that are timed keep to one thread."""

    @classmethod
    def of(cls, problem: Problem) -> "ThreadedProblem":
        """The same problem."""
        return cls(**{field.name: getattr(problem, field.name) for field in fields(problem)})

    @cached_property
    def design(self) -> Design:
        """The matrix A."""
        kind = ThreadedDense if isinstance(self.X, np.ndarray) else ThreadedSparse
        return kind(self.X, self.intercept)
