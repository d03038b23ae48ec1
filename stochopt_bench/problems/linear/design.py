"""The matrix A of a linear model: the data's rows, and a column of ones that is never stored."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from stochopt_bench.data.dataset import Matrix

CHUNK = 2**18  # numbers in a temporary piece of the data
DENSE_ADVANTAGE = 150  # multiplications that BLAS does in the time of one in a sparse product

# From a change in the margins of some rows, and which rows they are, to that in their slopes.
SlopeChange: TypeAlias = Callable[[np.ndarray, slice], np.ndarray]


class Design:
    """Products with A, and with its parts."""

    def __init__(self, X: Matrix, intercept: bool) -> None:
        self.X = X
        self.intercept = intercept
        self.n, self.d = X.shape
        self.width = self.d + intercept
        self.dense = isinstance(X, np.ndarray)

    def dot(self, w: np.ndarray) -> np.ndarray:
        """A w."""
        return self._dot(w[:-1]) + w[-1] if self.intercept else self._dot(w)

    def transpose_dot(self, u: np.ndarray) -> np.ndarray:
        """A' u."""
        product = self._transpose_dot(u)
        if self.intercept:
            return np.concatenate([product, u.sum(axis=0, keepdims=True)])
        return product

    def gram_product(self, v: np.ndarray, slope_change: SlopeChange) -> np.ndarray:
        """A' D A v, where `slope_change` applies D."""
        return self.transpose_dot(slope_change(self.dot(v), slice(None)))

    def _dot(self, w: np.ndarray) -> np.ndarray:
        return self.X @ w

    def _transpose_dot(self, u: np.ndarray) -> np.ndarray:
        return self._transposed @ u

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    def take(self, rows: np.ndarray | slice) -> "Design":
        """Some of the rows."""
        return Design(self.X[rows], self.intercept)

    @cached_property
    def in_float32(self) -> "Design":
        """A copy for rough products, which take half the time with vectors in float32."""
        return type(self)(self.X.astype(np.float32), self.intercept)

    def columns(self, chosen: np.ndarray) -> "Design":
        """The columns that a mask selects."""
        if chosen.all():
            return self
        return Design(self.X[:, np.flatnonzero(chosen[: self.d])], bool(chosen[self.d :].any()))

    def spans(self, row_size: float | None = None, multiple: int = 1) -> Iterator[slice]:
        """Consecutive ranges of rows, each of about CHUNK numbers."""
        row_size = row_size or max(self.X.size / max(self.n, 1), 1)
        step = multiple * max(1, int(CHUNK / row_size / multiple))
        return (slice(start, start + step) for start in range(0, self.n, step))

    def explicit(self, rows: np.ndarray | slice, dense: bool = False) -> Matrix:
        """Some rows of A as a matrix, with their ones."""
        part = self.X[rows]
        if dense and not isinstance(part, np.ndarray):
            part = part.toarray()
        if not self.intercept:
            return part
        ones = np.ones((part.shape[0], 1))
        if isinstance(part, np.ndarray):
            return np.hstack([part, ones])
        return sparse.hstack([part, sparse.csr_array(ones)], format="csr")

    def _squares(self) -> Iterator[tuple[slice, "Design"]]:
        X = self.X
        for span in self.spans():
            if isinstance(X, np.ndarray):
                part = np.square(X[span])
            else:
                ends = X.indptr[span.start : span.stop + 1]
                entries = slice(ends[0], ends[-1])
                arrays = np.square(X.data[entries]), X.indices[entries], ends - ends[0]
                part = sparse.csr_array(arrays, shape=(len(ends) - 1, self.d))
            yield span, Design(part, self.intercept)

    def row_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The diagonal of A diag(weights) A'."""
        weights = np.ones(self.width) if weights is None else weights
        return np.concatenate([squares.dot(weights) for _, squares in self._squares()])

    def column_squares(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The diagonal of A' diag(weights) A, for each column of `weights`."""
        weights = np.ones(self.n) if weights is None else weights
        total = np.zeros((self.width, *weights.shape[1:]))
        for span, squares in self._squares():
            total += squares.transpose_dot(weights[span])
        return total

    @cached_property
    def mean_squares(self) -> np.ndarray:
        """The mean square of each column."""
        return self.column_squares() / self.n

    @cached_property
    def row_rarity(self) -> np.ndarray:
        """The sum, over a row's entries, of each one's share of its column's squares."""
        return self.row_squares(1 / np.maximum(self.n * self.mean_squares, 1e-250))

    @cached_property
    def _sparse_gram_cost(self) -> float:
        if isinstance(self.X, np.ndarray):
            return np.inf
        return DENSE_ADVANTAGE * float(np.square(np.diff(self.X.indptr) + 6.0).sum())

    @property
    def gram_cost(self) -> float:
        """The time that `gram` takes, in BLAS multiplications."""
        return min(self._sparse_gram_cost, self.n * self.width * (self.width + 100.0))

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """A' diag(weights) A as a dense matrix, for weights that are not negative."""
        dense = self.gram_cost < self._sparse_gram_cost
        total = np.zeros((self.width, self.width))
        # Pieces may be as large as the result: adding up many thin ones would cost more.
        for span in self.spans(self.width if dense else None, multiple=self.width):
            part = self.explicit(span, dense)
            if weights is not None:
                part = scale_rows(part, np.sqrt(weights[span]))
            total += to_dense(part.T @ part)
        return total


class SparseBatch(Design):
    """A few CSR rows, for vector products alone. SciPy's row indexing costs several times more."""

    def __init__(self, X: sparse.csr_array, intercept: bool, rows: np.ndarray) -> None:
        self.intercept = intercept
        self.n, self.d = len(rows), X.shape[1]
        starts, ends = X.indptr[:-1][rows], X.indptr[1:][rows]
        counts = ends - starts
        self.rows = np.arange(self.n).repeat(counts)
        positions = (ends - counts.cumsum()).repeat(counts) + np.arange(len(self.rows))
        self.indices, self.values = X.indices[positions].astype(np.intp), X.data[positions]

    # bincount returns integers when it is given no entries.
    def _dot(self, w: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(self.rows, self.values * w[self.indices], self.n), float)

    def _transpose_dot(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(self.indices, self.values * u[self.rows], self.d), float)


def to_dense(matrix: Matrix) -> np.ndarray:
    """The matrix itself if it is dense already."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def scale_rows(matrix: Matrix, factors: np.ndarray) -> Matrix:
    """A new matrix, in the same storage."""
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    data = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def scale_columns(matrix: Matrix, factors: np.ndarray) -> Matrix:
    """A new matrix, in the same storage."""
    if isinstance(matrix, np.ndarray):
        return matrix * factors
    data = matrix.data * factors[matrix.indices]
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)
