from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import stochopt_bench as sb
from stochopt_bench.engine.linear import objective, panels
from stochopt_bench.metrics import METRICS

ROWS, COLUMNS, POINTS = 211, 43, 37  # none is a whole number of tiles, groups or panels


def problem_of(storage, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, COLUMNS))
    if storage != "dense":  # rows of many lengths, some of them empty
        kept = rng.random(X.shape) < rng.uniform(-0.1, 0.4, (ROWS, 1))
        X = sparse.csr_array(kept * (1.0 if storage == "ones" else X))
    y = np.arange(ROWS) % max(classes, 2)
    loss = "softmax" if classes > 1 else "logistic"
    return sb.problem((X, y), loss=loss, l1=0.01, l2=0.1, intercept=True)


def measured(evaluator, points):
    run = SimpleNamespace(setups=points, point=points.__getitem__)
    evaluator.hold(run, 0)
    found = evaluator.evaluate(len(points))
    return found.objective, np.array([found.gradient(slot) for slot in range(len(points))])


@pytest.mark.parametrize(
    ("storage", "classes", "wide_registers", "cached"),
    [
        ("dense", 1, True, True),
        ("dense", 1, False, False),
        ("dense", 7, True, False),
        ("dense", 5, False, True),
        ("ones", 1, True, True),
        ("csr", 1, False, False),
        ("csr", 3, True, True),
        ("csr", 19, False, False),
    ],
)
def test_a_point_gets_its_own_value_in_any_slot_and_company(
    storage, classes, wide_registers, cached, monkeypatch
):
    monkeypatch.setattr(panels, "has_wide_registers", lambda: wide_registers)
    if not cached:  # as with large data: many blocks, rows as they come, weights fetched ahead
        for limit in ("_CACHE_BYTES", "_SHARED_CACHE_BYTES", "_MOST_SORTED"):
            monkeypatch.setattr(objective, limit, 0)
    problem = problem_of(storage, classes)
    metrics, identity = [METRICS["gradient_norm"]], repr((problem.loss.name, wide_registers))
    evaluator = objective.LinearEvaluator(problem, POINTS, metrics, identity)
    points = np.random.default_rng(1).normal(size=(POINTS, *problem.shape))
    points[:5] *= 20
    values, gradients = measured(evaluator, points)
    np.testing.assert_allclose(values, [problem.objective(w) for w in points], rtol=2e-15)
    np.testing.assert_allclose(gradients, [problem.gradient(w) for w in points], atol=1e-13)

    others = points[::-1].copy()
    others[1::3], others[2::6, -1] = np.nan, np.inf
    other_values, other_gradients = measured(evaluator, others)
    np.testing.assert_array_equal(other_values[::3], values[::-3])
    np.testing.assert_array_equal(other_gradients[::3], gradients[::-3])
    assert not np.isfinite(np.r_[other_values[1::3], other_values[2::6]]).any()
    alone = objective.LinearEvaluator(problem, 1, metrics, identity)
    assert measured(alone, points[-1:])[0] == values[-1]


def test_problems_on_one_dataset_share_their_sorted_rows():
    problem = problem_of("csr", 1)
    flipped = replace(problem, y=-problem.y)
    first, second = (objective._rows_in_order(each, "train") for each in (problem, flipped))
    assert first.X is second.X
    np.testing.assert_array_equal(first.y, -second.y)
