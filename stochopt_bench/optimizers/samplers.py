"""The orders in which rows are drawn. Each yields about `count` batches at a time, for speed."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import TypeAlias

import numpy as np

from stochopt_bench.plugins.decorators import sampler
from stochopt_bench.plugins.sampling import Batches, pass_sizes
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import Problem

Rng: TypeAlias = np.random.Generator
RowNumbers: TypeAlias = Iterator[np.ndarray]


@sampler(independent=True, repeats=True)
def replacement(n: int, batch_size: int, rng: Rng, count: int) -> RowNumbers:
    """Uniform and independent draws."""
    while True:
        yield rng.integers(n, size=(count, batch_size), dtype=np.int32)


def _permutations(rng: Rng, n: int, count: int) -> np.ndarray:
    return rng.permuted(np.broadcast_to(np.arange(n, dtype=np.int32), (count, n)), axis=1)


@sampler(
    independent=True,
    smoothness=lambda setup: setup.problem.batch_smoothness(setup.batch_size, distinct=True),
)
def distinct(n: int, batch_size: int, rng: Rng, count: int) -> RowNumbers:
    """Each batch is a uniformly drawn subset."""
    if batch_size > max(n / 4, 1):  # redrawing repeats would take too many rounds
        while True:
            yield _permutations(rng, n, count)[:, :batch_size]
    for rows in replacement.function(n, batch_size, rng, count):
        unsure = np.arange(count if batch_size > 1 else 0)
        while unsure.size:  # redrawing treats all rows alike, so every subset is equally likely
            some = np.sort(rows[unsure], axis=1)
            batch, place = np.nonzero(some[:, 1:] == some[:, :-1])
            some[batch, place] = rng.integers(n, size=batch.size)
            rows[unsure] = some
            unsure = unsure[np.unique(batch)]
        yield rows


def _passes(n: int, batch_size: int, count: int) -> int:
    """How many passes hold `count` batches."""
    return math.ceil(count / math.ceil(n / batch_size))


@sampler(partitions=True)
def reshuffled(n: int, batch_size: int, rng: Rng, count: int) -> RowNumbers:
    """A new permutation for each pass."""
    while True:
        yield _permutations(rng, n, _passes(n, batch_size, count))


@sampler(name="shuffled-once", partitions=True, keeps_batches=True)
def shuffled_once(n: int, batch_size: int, rng: Rng, count: int) -> RowNumbers:
    """One permutation, again and again."""
    yield from repeat(np.tile(_permutations(rng, n, 1), _passes(n, batch_size, count)))


@sampler(
    partitions=True,
    # Neighbouring rows of a file are often alike, so its blocks are rougher than random ones.
    smoothness=lambda s: s.problem.block_smoothness(np.arange(s.problem.n), s.batch_size),
    keeps_batches=True,
)
def cyclic(n: int, batch_size: int, count: int) -> RowNumbers:
    """The rows in the order of the data."""
    yield from repeat(np.tile(np.arange(n), _passes(n, batch_size, count)))


def fixed_order(n: int) -> np.ndarray:
    """The one shuffle behind fixed batches. Seeds share it, as the default step depends on it."""
    return _permutations(np.random.default_rng(0), n, 1)[0]


@sampler(
    name="fixed-batches",
    independent=True,
    partitions=True,
    smoothness=lambda s: s.problem.block_smoothness(fixed_order(s.problem.n), s.batch_size),
    keeps_batches=True,
)
def fixed_batches(n: int, batch_size: int, rng: Rng, count: int) -> Iterator[Batches]:
    """Uniform draws among the blocks of one shuffle."""
    order, sizes = fixed_order(n), pass_sizes(n, batch_size)
    while True:
        chosen = rng.integers(len(sizes), size=count)
        places = (chosen[:, None] * batch_size + np.arange(batch_size)).ravel()
        yield Batches(order[places[places < n]], sizes[chosen])


def _importance(problem: Problem) -> np.ndarray:
    """Each row's smoothness over the mean: n times the chance of drawing it."""
    smoothness = problem.row_smoothness
    return smoothness / smoothness.mean()


def _importance_weights(setup: Setup) -> np.ndarray:
    importance = _importance(setup.linear_problem)
    return np.divide(1, importance, out=np.zeros_like(importance), where=importance > 0)


def alias_table(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For sizes whose mean is 1: the share of each slot that its row keeps, and who has the rest.

    This is Walker's table. The large rows fill the small ones' slots in turn. Each gives a little
    more than it can spare, which the next one makes up, so running sums decide it without a loop.
    """
    is_large = sizes >= min(1.0, sizes.max())  # rounding may leave every size below 1
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    lacking = np.r_[0.0, np.cumsum(1 - sizes[small])]
    spare = np.cumsum(np.maximum(sizes[large[:-1]] - 1, 0))  # the last one gives all that is left
    own_shares, aliases = np.minimum(sizes, 1.0), np.arange(len(sizes), dtype=np.int32)
    aliases[small] = large[np.searchsorted(spare, lacking[:-1], side="right")]
    given = lacking[np.searchsorted(lacking[:-1], spare)]
    own_shares[large[:-1]], aliases[large[:-1]] = 1 - (given - spare), large[1:]
    return own_shares, aliases


@sampler(
    independent=True,
    repeats=True,
    row_weights=_importance_weights,
    smoothness=lambda setup: setup.problem.batch_smoothness(setup.batch_size, importance=True),
)
def importance(problem: Problem, batch_size: int, rng: Rng, count: int) -> RowNumbers:
    """Independent draws in proportion to each row's smoothness."""
    own_shares, aliases = alias_table(_importance(problem))
    while True:
        places = problem.n * rng.random((count, batch_size))
        rows = places.astype(np.int32)
        yield np.where(places - rows < own_shares.take(rows), rows, aliases.take(rows))
