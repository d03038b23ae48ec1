import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, QuantileRegressor

from stochopt_bench.data.dataset import Dataset
from stochopt_bench.problems import Problem, loss, solve
from stochopt_bench.problems.linear.reference import preconditioners, search, steps

TEXTBOOK = {
    "logistic": lambda z, y: -special.log_expit(y * z),
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "squared-hinge": lambda z, y: np.clip(1 - y * z, 0, None) ** 2,
    "huber": lambda z, y: special.huber(1.0, z - y),
    "softmax": lambda z, y: -special.log_softmax(z, axis=1)[np.arange(len(y)), y.astype(int)],
    "hinge": None,
}
PENALTIES = {"l2": (0.02, 0), "l1": (0, 0.03), "elastic-net": (0.02, 0.03), "none": (0, 0)}
every_penalty = pytest.mark.parametrize("penalty", PENALTIES)
intercepts = pytest.mark.parametrize("intercept", [False, True])


def build(data, name, penalty, intercept):
    l2, l1 = PENALTIES[penalty]
    return Problem.build(data, loss=name, l2=l2, l1=l1, intercept=intercept)


def scipy_minimum(problem, value):
    """SLSQP on w = w+ - w-, with one slack per row if there is no smooth `value` (hinge)."""
    X, y, size = problem.X, problem.y, problem.start.size
    slacks = 0 if value else len(y)

    def parts(x):
        plus, minus = x[: 2 * size].reshape(2, *problem.shape)
        w = plus - minus
        z = X @ w[: problem.d] + (w[-1] if problem.intercept else 0)
        return z, w[: problem.d], (plus + minus)[: problem.d], x[2 * size :]

    def objective(x):
        z, w, magnitude, slack = parts(x)
        mean = (value(z, y) if value else slack).mean()
        return mean + problem.l2 / 2 * (w**2).sum() + problem.l1 * magnitude.sum()

    margin = {"type": "ineq", "fun": lambda x: y * parts(x)[0] + x[2 * size :] - 1}
    return optimize.minimize(
        objective,
        np.r_[np.zeros(2 * size), np.ones(slacks)],
        method="SLSQP",
        bounds=optimize.Bounds(0),
        constraints=[] if value else [margin],
        options={"ftol": 1e-14, "maxiter": 300},
    ).fun


@every_penalty
@intercepts
@pytest.mark.parametrize("name", TEXTBOOK)
def test_optimum_agrees_with_scipy_on_both_storages(dataset, name, penalty, intercept):
    dense, csr = (build(dataset(name, s), name, penalty, intercept) for s in ("dense", "csr"))
    expected = scipy_minimum(dense, TEXTBOOK[name])
    for problem in (dense, csr):
        optimum = solve(problem)
        assert optimum.f_star == pytest.approx(expected, abs=1e-9)
        assert optimum.f_star == problem.objective(optimum.w)
        # The hinge's gap is linear in the dual point's rounding, which varies with the BLAS kernel.
        assert 0 <= optimum.gap <= optimum.floor < (1e-9 if name == "hinge" else 1e-11)
        if name != "hinge":
            assert problem.gradient_norm(optimum.w) < 1e-6


@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic-net"])
@intercepts
@pytest.mark.parametrize("name", TEXTBOOK)
def test_certificate_is_never_below_the_true_gap(dataset, name, penalty, intercept):
    problem, rng = build(dataset(name), name, penalty, intercept), np.random.default_rng(0)
    optimum = solve(problem)
    for size in np.geomspace(1e-8, 30, 40):
        w = optimum.w + size * rng.standard_normal(problem.shape) * (
            rng.random(problem.shape) < 0.5
        )
        true_gap = problem.objective(w) - optimum.f_star
        assert -optimum.floor <= true_gap <= problem.certificate(w) + 1e-13 < np.inf
    assert name == "hinge" or problem.certificate(optimum.w) < 1e-10


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_certificate_covers_an_error_in_the_intercept(dataset, name):
    problem = Problem.build(dataset(name), loss=name, l2=10, intercept=True)
    optimum = solve(problem)
    w = optimum.w.copy()
    w.flat[-1] += 0.5
    gap = problem.objective(w) - optimum.f_star
    assert problem.gradient_norm(w) ** 2 / 20 < gap <= problem.certificate(w)


@pytest.mark.parametrize("largest_factor", [0, 6000])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic-net"])
@pytest.mark.parametrize("name", ["logistic", "hinge", "softmax"])
def test_wide_data_is_certified(dataset, monkeypatch, name, penalty, largest_factor):
    monkeypatch.setattr(preconditioners, "MAX_FACTOR", largest_factor)
    optimum = solve(build(dataset(name, "csr", 40, 900, 0.1), name, penalty, True))
    assert optimum.gap < (1e-6 if name == "hinge" else 1e-11)


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
def test_unscaled_classes_agree_with_scikit_learn(load):
    X, y = load(return_X_y=True)
    problem = Problem.build(Dataset("raw", X, y.astype(str), ""), intercept=True)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y)
    theirs = problem.objective(np.vstack([model.coef_.T, model.intercept_]).squeeze())
    optimum = solve(problem)
    assert optimum.f_star == pytest.approx(theirs, abs=1e-13)
    assert optimum.gap < 1e-13
    assert np.array_equal(solve(problem).w, optimum.w)


def test_huber_is_solved_when_no_row_starts_in_its_quadratic_part():
    problem = Problem.build(
        Dataset("diabetes", *datasets.load_diabetes(return_X_y=True), ""),
        loss="huber",
        intercept=True,
    )
    assert solve(problem).f_star == pytest.approx(scipy_minimum(problem, TEXTBOOK["huber"]))


def test_least_squares_with_dependent_and_nearly_dependent_columns():
    t = np.linspace(0, 1, 200)
    y, powers = np.abs(t - 0.3), np.vander(t, 13)
    X = np.column_stack([powers, 1e6 * powers[:, 0], np.zeros(200)])
    fit = np.polynomial.Chebyshev.fit(t, y, 12)
    optimum = solve(Problem.build(Dataset("powers", X, y, ""), l2=0))
    assert optimum.f_star == pytest.approx(np.mean((fit(t) - y) ** 2) / 2, abs=2 * optimum.floor)
    assert optimum.floor < 1e-10


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 0], [1, 0], [1, 1]], [0, 1, 1], "exists: one feature"),
        ([[2, 1], [1, 2]], [0, 1], "exists: the classes are separable"),
        ([[1, 1], [1, 1], [2, 1], [1, 2]], [0, 1, 0, 1], "part of the data is separable"),
    ],
)
@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_separable_data_has_no_optimum(X, y, message, name):
    data = Dataset("toy", np.array(X, float), np.array(y, float), "")
    optimum = solve(Problem.build(data, loss=name, l2=0))
    assert message in optimum.note
    assert np.isnan([optimum.f_star, optimum.gap]).all() and optimum.w is None


def test_a_solve_that_runs_out_of_work_claims_nothing(dataset, monkeypatch):
    monkeypatch.setattr(steps, "BASE_WORK", 0)
    monkeypatch.setattr(steps, "PRODUCTS_ALLOWED", 1)
    optimum = solve(Problem.build(dataset()))
    assert np.isnan(optimum.f_star) and "stopped at a duality gap" in optimum.note


@every_penalty
@intercepts
@pytest.mark.usefixtures("plugin_losses")
def test_a_users_convex_loss_is_certified(dataset, penalty, intercept):
    @loss(slope=lambda z, y: np.tanh(z - y), task="regression", smoothness=1, convex=True)
    def log_cosh(z, y):
        return np.logaddexp(z - y, y - z) - 1  # negative in places

    problem = build(dataset("squared"), "log-cosh", penalty, intercept)
    optimum = solve(problem)
    assert optimum.f_star == pytest.approx(scipy_minimum(problem, log_cosh.value), abs=1e-9)
    assert optimum.gap < 1e-12
    for shift in (1e-4, 0.1, 3):
        w = optimum.w + shift
        assert problem.objective(w) - optimum.f_star <= problem.certificate(w)

    undeclared = replace(problem, loss=replace(log_cosh, convex=False))
    assert "not declared convex" in solve(undeclared).note
    assert undeclared.certificate(optimum.w) == np.inf


@pytest.mark.parametrize("l1", [0, 0.03])
@pytest.mark.usefixtures("plugin_losses")
def test_a_users_loss_with_a_kink_agrees_with_quantile_regression(dataset, l1):
    @loss(
        slope=lambda z, y: np.where(z > y, 0.7, -0.3),
        task="regression",
        smoothness=None,
        convex=True,
    )
    def pinball(z, y):
        return np.maximum(0.7 * (z - y), 0.3 * (y - z))

    problem = Problem.build(dataset("squared"), loss="pinball", l2=0, l1=l1, intercept=True)
    model = QuantileRegressor(quantile=0.3, alpha=l1).fit(problem.X, problem.y)
    exact, optimum = problem.objective(np.r_[model.coef_, model.intercept_]), solve(problem)
    assert optimum.f_star - optimum.floor <= exact <= optimum.f_star + 1e-14
    assert optimum.gap < 1e-6


@pytest.mark.parametrize("penalty", ["l1", "elastic-net"])
@pytest.mark.parametrize("name", ["logistic", "huber", "softmax"])
def test_the_two_l1_methods_agree(dataset, monkeypatch, name, penalty):
    problem = build(dataset(name, "csr", 60, 30), name, penalty, True)
    interior = solve(problem)
    monkeypatch.setattr(search, "FEW_WEIGHTS", 0)
    monkeypatch.setattr(search, "interior_point", lambda *_: iter(()))
    orthant = solve(problem)
    assert orthant.f_star == pytest.approx(interior.f_star, abs=1e-13)
    assert orthant.gap < 1e-12


def test_the_common_solve_imports_nothing_heavy():
    script = """
import sys, numpy as np
from stochopt_bench.data.dataset import Dataset
from stochopt_bench.problems import Problem, solve
assert solve(Problem.build(Dataset("", np.eye(2), np.arange(2.0), ""))).gap < 1e-15
assert not {"scipy.linalg", "sklearn", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def read(path):
    X, y = datasets.load_svmlight_file(path)
    return Dataset(path.name, sparse.csr_array(X), y, "")


@pytest.mark.parametrize(
    ("name", "published"),  # by Rodomanov and Kropotov (2016)
    [
        ("a9a", 0.32337958246484583),
        ("w8a", 0.12618068651052491),
        ("mushrooms", 0.014485866128334215),
    ],
)
def test_published_optima(real_data, name, published):
    optimum = solve(Problem.build(read(real_data / name)))
    assert optimum.f_star == pytest.approx(published, abs=1e-13)
    assert optimum.gap < 1e-15


@every_penalty
@intercepts
@pytest.mark.parametrize("file", ["breast-cancer", "a1a"])
def test_badly_conditioned_and_rank_deficient_files(real_data, file, penalty, intercept):
    data = read(real_data / file)
    for name in ("squared", "squared-hinge", "huber", "hinge"):
        assert solve(build(data, name, penalty, intercept)).gap < 1e-9
