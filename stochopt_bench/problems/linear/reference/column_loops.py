"""Compiled loops over chosen weights, each of which is one column of the data in one class.

`columns` is (starts, rows, values) of a CSC matrix, and `chosen` is (column, class) of each weight.
Arrays over rows are [class][row].
"""

from functools import partial
from typing import TypeAlias

import numpy as np

from stochopt_bench.lanes.plain_loops import cached_njit

Arrays: TypeAlias = tuple[np.ndarray, ...]

_compiled = partial(cached_njit, fastmath={"reassoc", "contract"})


@_compiled
def margins(columns: Arrays, chosen: Arrays, v: np.ndarray, out: np.ndarray) -> None:
    """Add A v to `out`."""
    starts, rows, values = columns
    for weight in range(len(v)):
        column, own, size = chosen[0][weight], out[chosen[1][weight]], v[weight]
        if size:
            for k in range(starts[column], starts[column + 1]):
                own[rows[k]] += size * values[k]


@_compiled
def transposed(columns: Arrays, chosen: Arrays, u: np.ndarray) -> np.ndarray:
    """The chosen entries of A' u."""
    starts, rows, values = columns
    out = np.empty(len(chosen[0]))
    for weight in range(len(out)):
        column, own, total = chosen[0][weight], u[chosen[1][weight]], 0.0
        for k in range(starts[column], starts[column + 1]):
            total += own[rows[k]] * values[k]
        out[weight] = total
    return out


@_compiled
def couplings(columns: Arrays, pairs: Arrays, curvature: Arrays) -> np.ndarray:
    """For each (column, k, l) of `pairs`, the sum over rows of a^2 c_k p_l: see `descend`."""
    starts, rows, values = columns
    out = np.empty(len(pairs[0]))
    for pair in range(len(out)):
        c, p, total = curvature[0][pairs[1][pair]], curvature[1][pairs[2][pair]], 0.0
        for k in range(starts[pairs[0][pair]], starts[pairs[0][pair] + 1]):
            total += values[k] ** 2 * c[rows[k]] * p[rows[k]]
        out[pair] = total
    return out


@_compiled
def descend(
    columns: Arrays,
    chosen: Arrays,
    curvature: Arrays,
    terms: Arrays,
    order: np.ndarray,
    move: np.ndarray,
    dz: np.ndarray,
    mean_dz: np.ndarray,
) -> None:
    """Minimise the model along each weight of `order` in turn, updating the last three arguments.

    A change dz in a row's margins changes its slopes by c (dz - p . dz), where `curvature` is
    (c, p) and `mean_dz` holds p . dz. `terms` has each weight's value, gradient, ridge, Hessian
    diagonal and l1.
    """
    starts, rows, values = columns
    w, gradient, ridge, diagonal, l1 = terms
    for weight in order:
        column, own = chosen[0][weight], chosen[1][weight]
        c, p, own_dz = curvature[0][own], curvature[1][own], dz[own]
        slope = 0.0
        for k in range(starts[column], starts[column + 1]):
            slope += values[k] * c[rows[k]] * (own_dz[rows[k]] - mean_dz[rows[k]])
        slope += gradient[weight] + ridge[weight] * move[weight]
        now, pull = w[weight] + move[weight], diagonal[weight]
        if slope + l1[weight] < pull * now:
            new = move[weight] - (slope + l1[weight]) / pull
        elif slope - l1[weight] > pull * now:
            new = move[weight] - (slope - l1[weight]) / pull
        else:
            new = -w[weight]
        change, move[weight] = new - move[weight], new
        if change:
            for k in range(starts[column], starts[column + 1]):
                own_dz[rows[k]] += change * values[k]
                mean_dz[rows[k]] += change * values[k] * p[rows[k]]
