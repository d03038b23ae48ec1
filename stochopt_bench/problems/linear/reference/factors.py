"""Dense Cholesky factors, and what it costs to make and use one."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from stochopt_bench.problems.linear import threads

Inverse: TypeAlias = Callable[[np.ndarray], np.ndarray]

MAX_FACTOR = 6000  # rows of the largest dense matrix that is factorised in float64
BAND = 128  # rows of a factor that are found together
PIECE = 1024  # columns of a band that one thread finds
FLOAT32_JITTER, FLOAT64_JITTER = 1e-6, 1e-14  # the least shares that are added to a diagonal


class FactorPlan(NamedTuple):
    """A factorisation that could be made. Costs are in BLAS multiplications."""

    cost: float
    cost_per_use: float
    most_uses: int  # in one solve; beyond this, rounding is what holds conjugate gradients up
    make: Callable[[], Inverse]


class Cholesky:
    """The factor U of a matrix U'U. Calling it solves a system with that matrix.

    It is found band by band from matrix products, which threads can share without changing a bit.
    The diagonal is raised by as little as lets the factorisation succeed.

    Args:
        matrix: Its lower triangle is read, and its upper triangle then holds the factor.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self._scale = np.sqrt(reciprocal(matrix.diagonal())).astype(matrix.dtype)
        self._matrix = matrix
        self._bands = [slice(start, start + BAND) for start in range(0, len(matrix), BAND)]
        self.jitter = FLOAT64_JITTER if matrix.dtype == np.float64 else FLOAT32_JITTER
        while self.jitter < 1e5:
            with suppress(np.linalg.LinAlgError):
                self._inverse_corners = [self._factorise(band) for band in self._bands]
                return
            self.jitter *= 100
        self._bands, self._inverse_corners = [], []  # not finite: only the diagonal is left

    def _factorise(self, band: slice) -> np.ndarray:
        """Store the band's rows of U beyond its square on the diagonal, and invert that square."""
        matrix, scale = self._matrix, self._scale
        above = matrix[: band.start]

        def scaled(columns: slice) -> np.ndarray:
            return matrix[columns, band] * scale[band] * scale[columns, None]

        corner = scaled(band)
        np.fill_diagonal(corner, 1 + self.jitter)
        corner -= above[:, band].T @ above[:, band]
        inverse = np.linalg.inv(np.linalg.cholesky(corner).T)

        def fill(start: int) -> None:
            columns = slice(start, start + PIECE)
            left = scaled(columns) - above[:, columns].T @ above[:, band]
            matrix[band, columns] = inverse.T @ left.T

        threads.each(fill, range(band.stop, len(matrix), PIECE))
        return inverse

    def __call__(self, r: np.ndarray) -> np.ndarray:
        x = self._scale * r
        size = abs(x).max() or 1.0  # a residual may be too small for float32
        x = (x / size).astype(self._matrix.dtype)
        for band, inverse in zip(self._bands, self._inverse_corners, strict=True):
            x[band] = x[band] @ inverse
            x[band.stop :] -= x[band] @ self._matrix[band, band.stop :]
        return size * self.solve_upper(x).astype(float)

    def solve_upper(self, x: np.ndarray) -> np.ndarray:
        """Divide by U. White noise comes out with the matrix's inverse as its covariance."""
        x = x.astype(self._matrix.dtype)
        for band, inverse in zip(self._bands[::-1], self._inverse_corners[::-1], strict=True):
            x[band] = inverse @ (x[band] - self._matrix[band, band.stop :] @ x[band.stop :])
        return (x.T * self._scale).T


def cholesky_cost(size: int) -> float:
    """Of a matrix of so many rows, in float64."""
    return size**2 * (size / 3 + 400)


def reciprocal(diagonal: np.ndarray) -> np.ndarray:
    """1 over each entry, and 1 where that would overflow."""
    return 1 / np.where(diagonal > 1e-250, diagonal, 1).astype(float)
