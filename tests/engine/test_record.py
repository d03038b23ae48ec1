from dataclasses import replace

import numpy as np
import pytest

from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.record import record
from stochopt_bench.engine.recorder import EvaluationSpec
from stochopt_bench.metrics import METRICS, metric
from stochopt_bench.problems import Problem, solve
from tests.engine.naive import SEED, SLOPES, iterate, make_problem, make_setup


def evaluation_of(problem, checkpoints):
    optimum = solve(problem)
    return EvaluationSpec(
        tuple(checkpoints),
        problem.objective(problem.start),
        optimum.f_star,
        optimum.floor,
        {each.name: each for each in METRICS.values()},
    )


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("storage", ["dense", "csr"])
@pytest.mark.parametrize("loss", SLOPES)
def test_a_checkpoint_holds_the_objective_of_the_last_point_paid_for(loss, storage, lanes):
    problem = make_problem(storage, n=41, loss=loss, l1=0.01, intercept=True)
    setup, checkpoints = make_setup(problem, "gd"), range(0, 500, 17)
    pack = Pack([setup], SEED, lanes, alone=lanes == 1)
    (outcome,) = record(pack, evaluation_of(problem, checkpoints))
    expected = [problem.objective(iterate(setup, cost // 41)[0]) for cost in checkpoints]
    np.testing.assert_allclose(outcome.series["objective"], expected, rtol=1e-13)
    assert (outcome.status, outcome.stop_reason, outcome.cost) == ("ok", "budget", 492)


@pytest.mark.parametrize("lanes", [1, 2])
def test_divergence_is_recorded_from_the_checkpoint_that_passes_the_ceiling(lanes):
    problem = make_problem("dense", loss="squared")
    setup, evaluation = (
        make_setup(problem, "gd", step=5 / problem.L),
        evaluation_of(problem, range(0, 1200, 40)),
    )
    (outcome,) = record(Pack([setup], SEED, lanes, alone=lanes == 1), evaluation)
    gaps = (
        np.array([problem.objective(iterate(setup, k)[0]) for k in range(30)]) - evaluation.f_star
    )
    beyond = gaps > 1e6 * gaps[0]
    assert 0 < beyond.sum() < 29
    np.testing.assert_array_equal(np.isposinf(outcome.series["objective"]), beyond)
    assert (outcome.status, outcome.cost) == ("diverged", 40 * beyond.argmax())


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_test_metrics_agree_with_scikit_learn(loss):
    from scipy.special import expit, softmax
    from sklearn.metrics import accuracy_score, log_loss

    train, held = (make_problem("csr", loss=loss, seed=seed, density=1).dataset for seed in (0, 1))
    problem = Problem.build(replace(train, X_test=held.X, y_test=held.y), loss=loss, intercept=True)
    pack = Pack([make_setup(problem, "saga")], SEED)
    (outcome,) = record(pack, evaluation_of(problem, [0, 400]), ["test_loss", "test_accuracy"])
    z = held.X @ pack.point()[:-1] + pack.point()[-1]
    chances = softmax(z, axis=1) if loss == "softmax" else np.c_[expit(-z), expit(z)]
    assert outcome.series["test_loss"][-1] == pytest.approx(log_loss(held.y, chances))
    accuracy = [1 / chances.shape[1], accuracy_score(held.y, chances.argmax(axis=1))]
    assert outcome.series["test_accuracy"] == pytest.approx(accuracy)


def test_a_long_sum_stays_within_the_rounding_floor():
    import math

    problem = make_problem("csr", n=300_001, d=5, start=0.37)
    pack = Pack([make_setup(problem, "gd")], SEED)
    evaluation = evaluation_of(problem, [0, problem.n])
    (outcome,) = record(pack, evaluation)
    losses = np.logaddexp(0, -problem.y * (problem.X @ pack.point()))
    exact = math.fsum(losses) / problem.n + problem.penalty.value(pack.point())
    assert abs(outcome.series["objective"][-1] - exact) < evaluation.floor / 4


def with_held_out_rows(storage, loss, weighted=False, **keys):
    train, validation, test = (
        make_problem(storage, n=n, loss=loss, seed=n).dataset for n in (41, 19, 35)
    )
    dataset = replace(
        train,
        X_validation=validation.X,
        y_validation=validation.y,
        X_test=test.X,
        y_test=test.y,
        sample_weight=np.arange(41.0) % 4 if weighted else None,
    )
    return Problem.build(dataset, loss=loss, **keys)


def plain_metrics(problem, w, optimum):
    """Every built-in metric, from dense arrays."""
    found, data = {}, problem.dataset
    parts = {
        "train": (data.X, problem.y),
        "validation": (data.X_validation, problem.y_validation),
        "test": (data.X_test, problem.y_test),
    }
    for part, (X, y) in parts.items():
        z = X @ w[:-1] + w[-1]
        if problem.classes == 1:
            losses, right = np.logaddexp(0, -y * z), np.sign(z) == y
        else:
            losses = np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(y)), y.astype(int)]
            right = z.argmax(axis=1) == y
        weights = data.sample_weight if part == "train" else None
        found[f"{part}_loss"] = np.average(losses, weights=weights)
        found[f"{part}_accuracy"] = np.average(right, weights=weights)
    g, l1, weights = problem.gradient(w), problem.l1, w[:-1]
    g[:-1] = np.where(weights, g[:-1] + l1 * np.sign(weights), np.maximum(abs(g[:-1]) - l1, 0))
    away = w - optimum
    away[-1] -= away[-1].mean() * (problem.classes > 1)
    return found | {
        "objective": found["train_loss"]
        + problem.l2 / 2 * np.sum(weights**2)
        + l1 * abs(weights).sum(),
        "gradient_norm2": np.sum(g**2),
        "gradient_norm": np.linalg.norm(g),
        "distance2_to_optimum": np.sum(away**2),
        "nonzeros": np.sum(weights != 0),
    }


@pytest.mark.parametrize(
    ("loss", "storage", "weighted"),
    [("logistic", "csr", False), ("logistic", "dense", True), ("softmax", "csr", True)],
)
def test_every_lane_records_every_metric_as_a_lone_run_does(loss, storage, weighted):
    problem = with_held_out_rows(storage, loss, weighted, l1=0.02, intercept=True)
    evaluation = evaluation_of(problem, range(0, 821, 41))
    evaluation = replace(evaluation, minimiser=solve(problem).w)
    setups = [make_setup(problem, "gd", step=step) for step in (0.3, 0.7, 1.1)]
    pack = Pack(setups, SEED, 4, alone=False)
    together = record(pack, evaluation, list(METRICS))
    for lane, (setup, outcome) in enumerate(zip(setups, together, strict=True)):
        expected = plain_metrics(problem, pack.point(lane), evaluation.minimiser)
        assert outcome.series.keys() == {*expected, "steps"}
        assert {name: outcome.series[name][-1] for name in expected} == pytest.approx(
            expected, rel=1e-12
        )
        np.testing.assert_array_equal(outcome.series["steps"], range(21))
        (lone,) = record(Pack([setup], SEED, 1, alone=False), evaluation, list(METRICS))
        np.testing.assert_equal(lone.series, outcome.series)
    (plain,) = record(Pack(setups[:1], SEED, 1, alone=False), evaluation)
    np.testing.assert_array_equal(plain.series["objective"], together[0].series["objective"])


def test_a_metric_that_raises_fails_only_its_own_lane():
    @metric(better="lower")
    def fragile(w, problem):
        if abs(w).max() > 0.2:
            raise RuntimeError("too far")
        return abs(w).max()

    problem = make_problem("dense")
    setups = [make_setup(problem, "gd", step=step) for step in (1e-3, 1.0)]
    pack = Pack(setups, SEED, 2, alone=False)
    slow, fast = record(pack, evaluation_of(problem, range(0, 2000, 40)), ["fragile"])
    assert (slow.status, fast.status) == ("ok", "failed")
    assert slow.series["fragile"][-1] == abs(pack.point(0)).max()
    assert 'raise RuntimeError("too far")' in fast.error


@pytest.mark.parametrize("storage", ["dense", "csr"])
@pytest.mark.parametrize("name", ["gd", "saga", "svrg", "adam"])
def test_running_ahead_changes_no_bit(name, storage, monkeypatch):
    """Over several stretches of batches, and with a lane that diverges on the way."""
    problem = make_problem(storage, n=41, loss="squared", intercept=True)
    setups = [make_setup(problem, name, step=step, epochs=2000) for step in (1e-4, 1e-2, 1e5)]
    evaluation = evaluation_of(problem, range(0, 82_000, 2001))

    def outcomes():
        pack = Pack(setups, SEED, 4, alone=False)
        return record(pack, evaluation, weights=[0, 1]), pack.seconds

    ahead, untimed = outcomes()
    monkeypatch.setattr("stochopt_bench.engine.record.run_ahead", lambda *_: None)
    stepwise, timed = outcomes()
    assert untimed == 0 < timed  # so each took its own way
    assert ahead[2].status == "diverged"
    np.testing.assert_equal(list(map(vars, ahead)), list(map(vars, stepwise)))
