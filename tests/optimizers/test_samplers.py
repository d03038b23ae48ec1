from collections import Counter
from itertools import count, islice
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import stochopt_bench as sb
from stochopt_bench.optimizers.samplers import alias_table
from tests.engine.naive import batches, make_problem, make_setup


def draw(count, sampler, size, n=10):
    setup = make_setup(make_problem("dense", n=n), "sgd", 1000, sampler=sampler, batch_size=size)
    return [tuple(rows) for rows in islice(batches(setup), count)]


def assert_uniform(things, kinds):
    counts = Counter(things)
    assert len(counts) == kinds
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_with_replacement_every_ordered_pair_is_as_likely():
    assert_uniform(draw(10_000, "replacement", 2), 100)


@pytest.mark.parametrize(("n", "size"), [(10, 1), (10, 2), (12, 3), (10, 8)])
def test_distinct_makes_every_subset_as_likely(n, size):
    drawn = list(map(frozenset, draw(10_000, "distinct", size, n)))
    assert {len(batch) for batch in drawn} == {size}
    assert_uniform(drawn, comb(n, size))


@pytest.mark.parametrize("sampler", ["reshuffled", "shuffled-once"])
def test_a_pass_holds_each_row_once(sampler):
    drawn = draw(12_000, sampler, 4)
    assert [len(batch) for batch in drawn] == [4, 4, 2] * 4000
    passes = np.concatenate(drawn).reshape(-1, 10)
    assert (np.sort(passes) == np.arange(10)).all()
    if sampler == "reshuffled":
        assert_uniform(map(tuple, passes[:, :2]), 90)
    else:
        assert (passes == passes[0]).all() and (np.diff(passes[0]) < 0).any()


def test_fixed_batches_tile_the_data_and_are_drawn_independently():
    drawn = draw(9000, "fixed-batches", 4)
    assert sorted(row for batch in set(drawn) for row in batch) == list(range(10))
    assert_uniform(zip(drawn[::2], drawn[1::2], strict=True), 9)


def test_importance_follows_each_rows_smoothness():
    smoothness = (make_problem("dense", n=10).X ** 2).sum(axis=1) / 4 + 1 / 10
    counts = np.bincount(np.concatenate(draw(10_000, "importance", 2)))
    assert stats.chisquare(counts, 20_000 * smoothness / smoothness.sum()).pvalue > 1e-3


def test_cyclic_keeps_the_order_of_the_data_and_so_runs_once():
    assert draw(6, "cyclic", 4) == [(0, 1, 2, 3), (4, 5, 6, 7), (8, 9)] * 2
    problem = make_problem("dense")
    assert make_setup(problem, "sgd", sampler="cyclic").recipe.deterministic
    assert not make_setup(problem, "l-svrg", sampler="cyclic").recipe.deterministic


def test_a_users_rows_are_joined_and_cut_into_batches():
    @sb.sampler
    def strided(n, stride=3):
        rows = np.zeros(7, int)
        for first in count(0, 7):
            rows[:] = (first + np.arange(7)) * stride % n  # it reuses its array
            yield rows

    drawn = draw(20_000, strided, 4)
    np.testing.assert_array_equal(drawn, (np.arange(80_000) * 3 % 10).reshape(-1, 4))


def test_a_users_sampler_has_hyperparameters_and_drives_compiled_methods(tmp_path):
    @sb.sampler(partitions=True)
    def rotated(n, shift=0):
        while True:
            yield np.roll(np.arange(n), shift)

    small = make_problem("dense", loss="squared")
    entry = {"name": "sgd", "sampler": rotated, "shift": [0, 5], "step": 0.05}
    problem = {"dataset": (small.X, small.y), "l2": 0}
    suite = {"epochs": 1, "problems": [problem], "optimizers": [entry]}
    tuned = sb.run(suite, tmp_path, 1, progress=False).traces.query("phase == 'tune'")
    for shift, found in tuned.groupby("shift")["objective"].last().items():
        w = np.zeros(small.d)
        for i in np.roll(np.arange(small.n), int(shift)):
            w -= 0.05 * (small.X[i] @ w - small.y[i]) * small.X[i]
        assert found == pytest.approx(np.mean((small.X @ w - small.y) ** 2) / 2)
    assert tuned["shift"].nunique() == 2


@pytest.mark.parametrize(
    ("rows", "times", "message"),
    [
        ([0, 40], 10**9, "yielded row 40"),
        ([-1, 0], 10**9, "yielded row -1"),
        ([0.0, 1.0], 10**9, "integers"),
        ([], 10**9, "integers"),
        ([3, 3], 10**9, "a row twice"),
        ([0, 1], 5, "must keep yielding"),
    ],
)
def test_bad_rows_never_reach_a_kernel(rows, times, message):
    @sb.sampler
    def faulty():
        for _ in range(times):
            yield rows

    with pytest.raises(sb.InputError, match=message):
        sb.start(make_problem("dense"), "saga", sampler=faulty, batch_size=2).advance(5)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4).map(float) | st.floats(1e-9, 1e3), min_size=1).filter(any))
def test_an_alias_table_gives_each_row_its_share(sizes):
    sizes = np.array(sizes) / np.mean(sizes)
    own_shares, aliases = alias_table(sizes)
    shares = own_shares + np.bincount(aliases, 1 - own_shares, len(sizes))
    np.testing.assert_allclose(shares, sizes, atol=1e-13)
    assert own_shares.min() > -1e-13 and own_shares.max() < 1 + 1e-13
    assert not shares[sizes == 0].any()
