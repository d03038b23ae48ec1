"""Reported runs share packs with their neighbours, and nothing shows it but the clock."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stochopt_bench as sb
from stochopt_bench.plugins import loading
from stochopt_bench.runner import packs, session
from stochopt_bench.runner.execution.tasks import Task


def ends(results, phase):
    return results.traces.query("phase == @phase and grad_evals == grad_evals.max()")


def test_neighbours_are_the_adjacent_steps_on_the_reported_seeds(run):
    results = run("saga", seeds=5)
    steps = sorted(set(ends(results, "tune")["step"]))
    place = steps.index(results.summary["step"].item())
    neighbours = ends(results, "neighbour").groupby("step")["seed"].agg(list).to_dict()
    assert neighbours == {steps[place + side]: [0, 1, 2, 3, 4] for side in (-1, 1)}


@pytest.fixture
def tasks(monkeypatch):
    """Those on the reported seeds."""
    seen = []

    def noting(cells, room):
        found = packs.group(cells, room)
        seen.extend(task for task in found if not task.cells[0].tuning)
        return found

    monkeypatch.setattr(session, "group", noting)
    return seen


def test_a_seed_takes_one_pack_and_only_runs_that_are_alone_are_timed(run, tasks):
    results = run("saga", seeds=5)
    assert sorted(len(task.cells) for task in tasks) == [1, 1, 1, 3, 3, 3, 4, 4]
    timed = results.traces.dropna(subset="seconds")
    assert set(zip(timed["phase"], timed["seed"], strict=True)) == {("final", k) for k in range(3)}
    assert results.summary["seconds"].item() == ends(results, "final")["seconds"].median()


def test_methods_that_mix_share_a_pack_with_the_leaders_neighbours(run, tasks):
    results = run("sgd", "sag", "saga", "svrg", seeds=4)
    last_seed = [task for task in tasks if task.cells[0].replicate == 3]
    names = [sorted(cell.setup.recipe.method.name for cell in task.cells) for task in last_seed]
    leader = results.summary.query("tuning_rank == 1")["optimizer"].item()
    assert leader in ("sag", "saga")
    assert sorted(names) == [sorted(2 * ["sgd", "sag", "saga", leader]), 4 * ["svrg"]]
    states = results.runs.groupby("optimizer")["state_bytes"].unique().map(list).to_dict()
    assert states == {"sgd": [0], "sag": [8 * 128], "saga": [8 * 128], "svrg": [8 * 16]}


@pytest.mark.parametrize("names", [["saga"], ["adam"], ["sgd", "sag", "saga"]])
def test_a_packed_run_has_the_same_bits_without_its_company(run, monkeypatch, names):
    """As after a resumption, when the others of its pack are already stored."""

    def one_by_one(cells, room):
        tasks = packs.group(cells, room)
        return [Task([cell], 1, task.alone) for task in tasks for cell in task.cells]

    keys = {"seeds": 4, "problem": {"test": 0.2}, "metrics": ["gradient_norm2"]}
    together = run(*names, **keys).traces.drop(columns="seconds")
    monkeypatch.setattr(session, "group", one_by_one)
    apart = run(*names, **keys).traces.drop(columns="seconds")
    pd.testing.assert_frame_equal(together, apart, check_exact=True)


def test_a_packed_run_agrees_with_the_same_setting_run_alone(run):
    tuned = run("saga", seeds=5, problem={"test": 0.2})
    fixed = run(
        {"name": "saga", "step": tuned.summary["step"].item()}, seeds=5, problem={"test": 0.2}
    )
    columns = ["objective", "test_loss", "test_accuracy"]
    np.testing.assert_allclose(ends(tuned, "final")[columns], ends(fixed, "final")[columns], 1e-12)
    assert ends(fixed, "final")["seconds"].notna().all()


def test_a_method_that_mixes_gets_neighbours_if_it_loses_narrowly_to_any_other(run):
    keys = {"seeds": 10, "epochs": 20, "tuning_seeds": 10, "problem": {"l2": 0.01}}
    narrowly_ahead = {"name": "saga", "step": 0.025, "label": "slow"}
    for rivals, expected in (([], {"saga"}), ([narrowly_ahead], {"saga", "sgd"})):
        results = run("saga", "sgd", *rivals, **keys)
        assert set(results.runs.query("phase == 'neighbour'")["optimizer"]) == expected
    assert results.select(optimizers=["sgd", "slow"]).comparisons["verdict"].item() == "worse"


def test_costly_neighbours_are_run_only_where_a_verdict_depends_on_them(run, monkeypatch):
    monkeypatch.setattr(packs, "cheap_to_pack", lambda setups: setups[:1])
    keys = {"seeds": 10, "epochs": 20, "problem": {"l2": 0.01}}
    results = run("sgd", "saga", **keys)
    assert "neighbour" not in set(results.runs["phase"])
    assert results.summary["standing"].tolist() == ["best", "worse"]

    # Its lead over sgd's chosen step is clear, but not that over sgd's luckiest tuning run.
    results = run("sgd", {"name": "saga", "step": 0.025}, tuning_seeds=10, **keys)
    assert set(results.runs.query("phase == 'neighbour'")["optimizer"]) == {"sgd"}
    assert results.summary["standing"].tolist() == ["best", "worse"]
    whole = results.experiment
    without = {
        name: getattr(whole, name).query("phase != 'neighbour'") for name in ("runs", "traces")
    }
    verdicts = sb.Results(replace(whole, **without), results.folder).comparisons["verdict"]
    assert verdicts.tolist() == ["unconfirmed"]


@pytest.mark.parametrize(
    "listed",
    [
        {"step": [0.002, 0.008, 0.03, 0.5]},
        {"step": 0.01, "schedule": "halved", "after": [300.0, 600.0]},  # it has one neighbour
    ],
)
def test_a_method_that_loses_the_lead_to_a_new_one_keeps_its_cells(run, monkeypatch, listed):
    monkeypatch.setattr(session, "_needs_neighbours", lambda tuner, study: True)
    with loading.scope([]):

        @sb.schedule
        def halved(step, t, after=100.0):
            return np.where(t > after, step / 2, step)

        sgd = {"name": "sgd"} | listed | ({"schedule": halved} if "schedule" in listed else {})
        leading, behind = (
            run(sgd, *rivals, seeds=5).traces.query("optimizer == 'sgd'")
            for rivals in ([], ["saga"])
        )
    assert "neighbour" in set(leading["phase"])
    for column in ("objective", "seconds"):
        assert leading[column].isna().tolist() == behind[column].isna().tolist()
    np.testing.assert_array_equal(leading["objective"], behind["objective"])


def test_a_method_that_fails_in_a_shared_pack_fails_alone(run):
    with loading.scope([]):

        @sb.sampler
        def careless(n, rng):
            while True:
                yield rng.integers(n, size=1000)

        keys = {"sampler": careless, "batch_size": 8}
        sgd, saga = {"name": "sgd", "label": "sgd"} | keys, {"name": "saga", "label": "saga"} | keys
        together, apart = run(sgd, saga), run(sgd)
    statuses = together.runs.groupby("optimizer")["status"].agg(set)
    assert statuses["saga"] == {"failed"}
    assert "failed" not in statuses["sgd"]
    own = together.traces.query("optimizer == 'sgd'")
    np.testing.assert_array_equal(own["objective"], apart.traces["objective"])
