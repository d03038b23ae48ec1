"""Cuts the long frames of an experiment into arrays: one record for the runs of each setting."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stochopt_bench.analysis.measures import Measure
from stochopt_bench.experiment import Experiment
from stochopt_bench.outcome import THRESHOLD_STOPS

METHOD = ["problem", "optimizer"]
SETTING = [*METHOD, "phase", "setting"]

MethodKey = tuple[str, str]  # the problem's name and the optimizer's label
Hyperparameters = dict[str, Any]


class _Columns:
    """The columns of the traces as arrays, each converted once."""

    def __init__(self, traces: pd.DataFrame) -> None:
        self._traces = traces
        self._arrays: dict[str, np.ndarray] = {}

    def take(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name not in self._traces:
            return np.full(rows.shape, np.nan)
        if name not in self._arrays:
            self._arrays[name] = self._traces[name].to_numpy(float)
        return self._arrays[name][rows]


@dataclass(frozen=True, eq=False)
class Runs:
    """The runs of one setting in one phase that have a result, in the order of their seeds.

    Attributes:
        phase: "tune", "final", "default" or "neighbour".
        setting: The setting's number within its method.
        values: Its hyperparameters.
        grad_evals: The cost of each checkpoint.
        seeds: Each run's seed.
        stopped: Whether it stopped at a threshold.
        cost: The gradient evaluations that it spent.
        state_bytes: Its memory beyond the iterate.
        machines: The processor that ran it.
    """

    phase: str
    setting: int
    values: Hyperparameters
    grad_evals: np.ndarray
    seeds: np.ndarray
    stopped: np.ndarray
    cost: np.ndarray
    state_bytes: np.ndarray
    machines: np.ndarray
    _rows: np.ndarray  # of the traces, as [run][checkpoint]
    _columns: _Columns

    def __len__(self) -> int:
        return len(self.seeds)

    def series(self, name: str) -> np.ndarray:
        """A column of the traces as [run][checkpoint]; NaN where it was not recorded."""
        return self._columns.take(name, self._rows)

    def curves(self, measure: Measure) -> np.ndarray:
        """A measure as [run][checkpoint], with the worst value once a run has diverged."""
        return measure.curves(self.series(measure.source), self.has_diverged)

    def ends(self, measure: Measure) -> np.ndarray:
        """Each run's value of a measure at the budget."""
        return self.curves(measure)[:, -1]

    @cached_property
    def has_diverged(self) -> np.ndarray:
        """Whether each run had diverged by each checkpoint."""
        return np.isposinf(self.series("objective"))

    @property
    def diverged(self) -> np.ndarray:
        """Whether each run diverged."""
        return self.has_diverged[:, -1]


def runs_by_method(experiment: Experiment) -> dict[MethodKey, list[Runs]]:
    """Each method's settings, in the order of the plan. Failed and missing runs are left out."""
    traces, planned = experiment.traces, experiment.runs
    place_in_plan = _places_in_plan(traces, planned)
    grad_evals = traces["grad_evals"].to_numpy(np.int64)
    order = np.lexsort((grad_evals, place_in_plan))
    starts = np.searchsorted(place_in_plan[order], np.arange(len(planned) + 1))

    facts = {name: planned[name].to_numpy() for name in ("seed", "cost", "state_bytes", "machine")}
    stopped = planned["stop_reason"].isin(THRESHOLD_STOPS).to_numpy()
    has_result = planned["status"].isin(["ok", "diverged"]).to_numpy() & (np.diff(starts) > 0)
    members = defaultdict(list)
    for place, key in enumerate(_tuples(planned, SETTING)):
        if has_result[place]:
            members[key].append(place)

    first_rows = order[starts[[places[0] for places in members.values()]]]
    all_values = _hyperparameters(experiment, first_rows)
    columns, found = _Columns(traces), defaultdict(list)
    for (key, places), values in zip(members.items(), all_values, strict=True):
        problem, optimizer, phase, setting = key
        runs = np.array(places)[np.argsort(facts["seed"][places])]
        checkpoints = np.arange(starts[runs[0] + 1] - starts[runs[0]])
        rows = order[starts[runs, None] + checkpoints]
        found[problem, optimizer].append(
            Runs(
                phase=phase,
                setting=setting,
                values=values,
                grad_evals=grad_evals[rows[0]],
                seeds=facts["seed"][runs],
                stopped=stopped[runs],
                cost=facts["cost"][runs].astype(float),
                state_bytes=facts["state_bytes"][runs],
                machines=facts["machine"][runs],
                _rows=rows,
                _columns=columns,
            )
        )
    return dict(found)


def _tuples(frame: pd.DataFrame, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    """Some columns, row by row. Every way that pandas offers is several times slower."""
    return zip(*(frame[name].tolist() for name in columns), strict=True)


def _places_in_plan(traces: pd.DataFrame, planned: pd.DataFrame) -> np.ndarray:
    """For each row of the traces, the row of `planned` that it belongs to."""
    keys = [*SETTING, "seed"]
    # Looking up only the first row of each stretch is many times faster.
    same = np.ones(max(len(traces) - 1, 0), bool)
    for name in keys:
        column = traces[name].array
        same &= np.asarray(column[1:] == column[:-1], bool)
    starts = np.flatnonzero(np.append(True, ~same)[: len(traces)])
    place_of = {key: place for place, key in enumerate(_tuples(planned, keys))}
    places = np.array(
        [place_of.get(key, -1) for key in _tuples(traces[keys].take(starts), keys)], int
    )
    return np.repeat(places, np.diff(starts, append=len(traces)))


def _hyperparameters(experiment: Experiment, rows: np.ndarray) -> list[Hyperparameters]:
    methods = experiment.methods
    names = dict(zip(_tuples(methods, METHOD), methods["hyperparameters"], strict=True))
    return [
        {
            name: row[name]
            for name in names[row["problem"], row["optimizer"]]
            if name in row and pd.isna(row[name]) is not True
        }
        for row in experiment.traces.take(rows).to_dict("records")
    ]


def varied(settings: list[Hyperparameters]) -> list[str]:
    """The hyperparameters that take more than one value among some settings."""
    names = dict.fromkeys(name for setting in settings for name in setting)
    return [name for name in names if len({str(setting.get(name)) for setting in settings}) > 1]
