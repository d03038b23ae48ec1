"""Joins a manifest with its cells to make the frames that users and the analysis read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stochopt_bench.experiment import Experiment
from stochopt_bench.outcome import MetricDescription, Outcome
from stochopt_bench.store.manifest import Manifest, MethodRecord, ProblemRecord

_MISSING = Outcome("missing")
_SETTING_ID = ["problem", "optimizer", "phase", "setting"]
_RUN_FACTS = ["status", "error", "stop_reason", "cost", "state_bytes", "machine"]


def experiment(
    manifest: Manifest, stored: Mapping[str, Outcome], folders: Sequence[Path]
) -> Experiment:
    """The frames of a manifest's suite. A run that `stored` lacks has the status "missing"."""
    planned = [(method, run) for method in manifest.methods for run in method.runs]
    outcomes = [stored.get(run.key, _MISSING) for _, run in planned]
    runs = pd.DataFrame(
        [
            (
                *(method.problem, method.optimizer, run.phase, run.setting, run.seed),
                *(getattr(outcome, fact) for fact in _RUN_FACTS),
                run.key,
            )
            for (method, run), outcome in zip(planned, outcomes, strict=True)
        ],
        columns=[*_SETTING_ID, "seed", *_RUN_FACTS, "key"],
    )
    settings = pd.DataFrame([method.settings[run.setting] for method, run in planned])
    settings = settings.reindex(columns=list(dict.fromkeys(["step", "batch_size", *settings])))
    identities = pd.concat([runs[_SETTING_ID], settings, runs[["seed", "status"]]], axis=1)

    present = np.flatnonzero(runs["status"] != "missing")
    finished = [outcomes[row] for row in present]
    metrics = _metrics(manifest.metrics, finished, taken=[*identities.columns, "grad_evals"])
    traces = _traces(identities.take(present), finished, manifest.problems, metrics)
    return Experiment(
        name=manifest.name,
        traces=traces,
        runs=runs,
        methods=_methods(manifest.methods, stored),
        problems=_problems(manifest.problems),
        suite=manifest.suite,
        provenance=manifest.provenance,
        complete=manifest.complete and len(present) == len(runs),
        metrics={each.name: each for each in metrics.values() if each.name in traces},
        suite_hash=manifest.suite_hash,
        folders=tuple(folders),
    )


def _metrics(
    declared: Sequence[MetricDescription], outcomes: Sequence[Outcome], taken: Collection[str]
) -> dict[str, MetricDescription]:
    """A description of every series, by the name that it has in the outcomes."""
    metrics = {each.name: each for each in declared}
    recorded = dict.fromkeys(name for outcome in outcomes for name in outcome.series)
    counters = {name for outcome in outcomes for name in outcome.counters}
    for name in ["objective", "suboptimality", "seconds", *recorded]:
        title = name[:1].upper() + name[1:].replace("_", " ")
        is_cost = name in counters
        metrics.setdefault(name, MetricDescription(name=name, title=title, is_cost=is_cost))
    # One method may log its `step` while another has a hyperparameter of that name.
    return {
        name: replace(each, name=f"recorded_{name}") if name in taken else each
        for name, each in metrics.items()
    }


def _traces(
    runs: pd.DataFrame,
    outcomes: Sequence[Outcome],
    problems: Sequence[ProblemRecord],
    metrics: Mapping[str, MetricDescription],
) -> pd.DataFrame:
    by_name = {each.problem: each for each in problems}
    problem_of_run = [by_name[name] for name in runs["problem"].tolist()]
    costs = {name: np.array(each.checkpoint_costs) for name, each in by_name.items()}
    lengths = np.array([len(each.checkpoint_costs) for each in problem_of_run], int)

    columns = {name: np.full(lengths.sum(), np.nan) for name in metrics}
    grad_evals = np.zeros(lengths.sum(), int)
    start = 0
    for outcome, problem in zip(outcomes, problem_of_run, strict=True):
        rows = slice(start, start + len(problem.checkpoint_costs))
        grad_evals[rows] = costs[problem.problem]
        for name, values in outcome.series.items():
            columns[name][rows] = values
        start = rows.stop
    f_star = np.repeat([each.f_star for each in problem_of_run], lengths)
    floor = np.repeat([each.floor for each in problem_of_run], lengths)
    columns["suboptimality"] = np.maximum(columns["objective"] - f_star, floor)

    measured = {
        metrics[name].name: values
        for name, values in columns.items()
        if name in ("objective", "suboptimality", "seconds") or not np.isnan(values).all()
    }
    repeated = runs.take(np.repeat(np.arange(len(runs)), lengths)).reset_index(drop=True)
    return pd.concat([repeated, pd.DataFrame({"grad_evals": grad_evals} | measured)], axis=1)


def _problems(problems: Sequence[ProblemRecord]) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, problems)).drop(columns=["checkpoints", "checkpoint_costs"])
    return frame.assign(notes=frame["notes"].map(tuple))


def _methods(methods: Sequence[MethodRecord], stored: Mapping[str, Outcome]) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, methods)).drop(columns=["settings", "runs"])
    for name in ("setting", "tuning_rank"):
        frame[name] = frame[name].astype("Int64")
    frame["hyperparameters"] = [
        tuple(dict.fromkeys(name for setting in method.settings for name in setting))
        for method in methods
    ]
    tuning = [[run for run in method.runs if run.phase == "tune"] for method in methods]
    frame["tuning_settings"] = [len({run.setting for run in runs}) for runs in tuning]
    frame["tuning_cost"] = [
        sum(stored.get(run.key, _MISSING).cost for run in runs) for runs in tuning
    ]
    return frame
