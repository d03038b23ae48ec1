"""The parts of the reference solve that only many weights or many rows reach."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from stochopt_bench.data.dataset import Dataset
from stochopt_bench.problems import Problem, solve
from stochopt_bench.problems.linear import threads
from stochopt_bench.problems.linear.reference import (
    factors,
    l1_model,
    newton,
    search,
    softmax_factors,
    threaded,
    woodbury,
)
from stochopt_bench.problems.linear.reference.hessian import hessian_at, ridge_of
from stochopt_bench.runner import progress


def word_counts(classes, n=300, d=1200, dense=False):
    """Common and rare words, in short and long documents."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    rates = rng.gamma(2.0, size=(classes, d)) / np.arange(1, d + 1)
    X = rng.poisson(rates[y] * rng.lognormal(size=(n, 1))).astype(float)
    return Dataset("words", X if dense else sparse.csr_array(X), y.astype(float), "")


def test_the_working_set_method_matches_liblinear(monkeypatch):
    monkeypatch.setattr(search, "interior_point", lambda *_: iter(()))
    data = word_counts(2)
    problem = Problem.build(data, l2=0, l1="1/n")
    model = LogisticRegression(
        l1_ratio=1, solver="liblinear", tol=1e-9, fit_intercept=False, random_state=0, max_iter=1000
    )
    theirs = problem.objective(model.fit(data.X, data.y).coef_[0])
    optimum = solve(problem)
    assert optimum.gap < 1e-14
    assert -1e-15 < theirs - optimum.f_star < 1e-10


@pytest.mark.parametrize("l2", [0, "1/n"])
def test_the_working_set_method_meets_the_optimality_conditions_of_softmax(l2, monkeypatch):
    monkeypatch.setattr(search, "interior_point", lambda *_: iter(()))
    problem = Problem.build(word_counts(4), loss="softmax", l2=l2, l1="1/n", intercept=True)
    optimum = solve(problem)
    assert optimum.gap < 1e-13
    assert problem.gradient_norm(optimum.w) < 1e-8


def test_l1_is_solved_where_numba_can_write_no_cache(tmp_path):
    # With this locator alone, numba tries one folder, and a file is in its way.
    (tmp_path / "file").touch()
    blocked = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    script = """
import numba, numpy as np, pytest
from stochopt_bench.data.dataset import Dataset
from stochopt_bench.problems import Problem, solve
from stochopt_bench.problems.linear import duality
with pytest.raises(RuntimeError, match="no locator"):
    numba.njit(cache=True)(duality.loss_gap)
y = np.linspace(-2, 2, 1100)
optimum = solve(Problem.build(Dataset("", np.eye(1100), y, ""), l2=0, l1="1/n"))
np.testing.assert_allclose(optimum.w, y - y.clip(-1, 1), atol=1e-10)
from stochopt_bench.problems.linear.reference import column_loops
assert column_loops.descend.signatures
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | blocked, check=True)


def condition(hessian, inverse):
    """Of the preconditioned matrix, leaving out the shifts that are common to all classes."""
    shape = hessian.ridge.shape
    units = [hessian.project(unit.reshape(shape)) for unit in np.eye(hessian.ridge.size)]
    images = [hessian.project(inverse(hessian.dot(unit))).ravel() for unit in units]
    values = np.sort(np.linalg.eigvals(images).real)[shape[0] * (len(shape) - 1) :]
    return values[-1] / values[0]


def hessian_at_optimum(problem):
    z = problem.margins(solve(problem).w)
    with np.errstate(over="ignore"):
        return hessian_at(problem, z, problem.targets(), ridge_of(problem))


def test_sampled_factors_find_the_tiny_terms_between_classes_that_are_nearly_separable():
    problem = Problem.build(word_counts(4, n=3000, d=20), loss="softmax", l2=1e-14)
    z = np.random.default_rng(0).normal(size=(3000, 4))
    z[:, :2] += np.where(problem.y < 2, 20, -20)[:, None]
    hessian = hessian_at(problem, z, problem.targets(), ridge_of(problem))
    factor, conditions = None, []
    for _ in range(4):
        factor = softmax_factors.plan_softmax(hessian, factor).make()
        conditions.append(condition(hessian, factor))
    assert conditions[0] > 100
    assert 1 < conditions[-1] < 5


@pytest.mark.parametrize("classes", [2, 4])
def test_the_largest_terms_are_close_to_the_hessian_of_wide_data(classes):
    loss = "logistic" if classes == 2 else "softmax"
    hessian = hessian_at_optimum(Problem.build(word_counts(classes, n=60, d=70), loss=loss))
    assert 1 <= condition(hessian, woodbury.from_few_terms(hessian)) < 5
    assert condition(hessian, lambda r: r) > 15


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-11), (np.float32, 1e-3)])
def test_a_factor_in_bands_solves_a_badly_scaled_system(dtype, error, monkeypatch):
    monkeypatch.setattr(factors, "BAND", 8)
    monkeypatch.setattr(factors, "PIECE", 11)
    rng, scale = np.random.default_rng(0), np.geomspace(1e-6, 1e6, 45)
    rows, x = rng.normal(size=(90, 45)) * scale, rng.normal(size=45) / scale
    matrix = rows.T @ rows
    factor = factors.Cholesky(np.tril(matrix).astype(dtype))
    np.testing.assert_allclose(scale * factor(matrix @ x), scale * x, atol=error)
    root = factor.solve_upper(np.eye(45))
    np.testing.assert_allclose(root.T @ matrix @ root, np.eye(45), atol=error)


def test_a_factor_raises_the_diagonal_until_the_last_band_succeeds(monkeypatch):
    monkeypatch.setattr(factors, "BAND", 2)
    matrix = np.eye(5)
    matrix[0, 4] = matrix[4, 0] = 1.001
    factor, x = factors.Cholesky(matrix.copy()), np.arange(5.0)
    assert factor.jitter == pytest.approx(0.01)
    np.testing.assert_allclose(factor((matrix + 0.01 * np.eye(5)) @ x), x, atol=1e-10)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    ("classes", "d", "l1"), [(3, 40, 0), (3, 400, 0), (2, 20, 0.01), (3, 400, "1/n")]
)
def test_a_solve_in_pieces_has_the_same_bits_on_any_number_of_threads(
    classes, d, l1, dense, monkeypatch
):
    def solved(jobs):
        data, loss = word_counts(classes, d=d, dense=dense), "softmax" if classes > 2 else None
        with threads.at_most(jobs):
            return solve(Problem.build(data, loss=loss, l1=l1, intercept=True))

    whole = solved(1)
    monkeypatch.setattr(threaded, "PIECE", 1000)
    monkeypatch.setattr(threaded, "MOST_PIECES", 4)
    monkeypatch.setattr(threaded, "CACHED", 1000)
    monkeypatch.setattr(factors, "PIECE", 100)
    monkeypatch.setattr(l1_model, "PIECE", 500)
    monkeypatch.setattr(newton, "LARGE_PRODUCT", 0)
    counts, each = [], threads.each
    monkeypatch.setattr(threads, "each", lambda f, xs: counts.append(len(xs)) or each(f, xs))
    one, three = solved(1), solved(3)
    np.testing.assert_array_equal(one.w, three.w)
    assert max(counts) > 3
    assert one.f_star == pytest.approx(whole.f_star, abs=whole.floor)
    assert one.gap < 1e-14


def test_a_long_solve_says_how_it_is_getting_on_and_how_to_skip_it(monkeypatch, capsys):
    problem = Problem.build(word_counts(2, d=40))
    for seconds_a_step, lines in (0, 0), (2, 3):
        clock = iter(seconds_a_step * np.minimum(np.arange(1000), 4))
        monkeypatch.setattr(progress.time, "monotonic", clock.__next__)
        with progress.following_solve("words"):
            solve(problem)
        said = capsys.readouterr().err.splitlines()
        assert len(said) == lines
    assert "certify = false" in said[0]
    assert "after 8.0 s, step 4" in said[2]
