"""Collects what is measured at the checkpoints, and notices divergence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stochopt_bench.engine.compiled_run import CompiledRun
from stochopt_bench.engine.evaluation import Evaluation, Evaluator
from stochopt_bench.engine.general.evaluator import ModelEvaluator
from stochopt_bench.engine.generator import GeneratorRun
from stochopt_bench.engine.linear.objective import LinearEvaluator
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.oracle import FUNCTION_VALUES
from stochopt_bench.engine.run import Run
from stochopt_bench.metrics import Metric
from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.diagnostics import explain
from stochopt_bench.plugins.fingerprint import fingerprint
from stochopt_bench.problems import require_linear
from stochopt_bench.problems.models import ModelProblem

DIVERGENCE_FACTOR = 1e6


@dataclass(frozen=True)
class EvaluationSpec:
    """What the runs on one problem are measured by.

    Attributes:
        checkpoints: The costs at which runs are measured, in increasing order.
        f_initial: F at the start.
        f_star: The certified minimum, or NaN.
        floor: Differences of F below this are rounding.
        metrics: By name, all that a run may be asked to record besides the objective.
        metric_floors: The same as `floor`, for the metrics that know theirs.
        minimiser: The certified optimum's weights, if a metric uses them.
    """

    checkpoints: tuple[int, ...]
    f_initial: float
    f_star: float
    floor: float
    metrics: dict[str, Metric] = field(default_factory=dict)
    metric_floors: dict[str, float] = field(default_factory=dict)
    minimiser: np.ndarray | None = field(default=None, compare=False)

    @property
    def ceiling(self) -> float:
        """The objective above which a run has diverged."""
        gap = self.f_initial - self.f_star
        scale = gap if gap > 100 * self.floor else abs(self.f_initial) or 1.0
        return self.f_initial + (DIVERGENCE_FACTOR - 1) * scale

    @cached_property
    def identities(self) -> dict[str, str]:
        """For each metric, a hash that changes whenever its code does."""
        return {
            name: fingerprint([metric.function, metric.rows])
            for name, metric in self.metrics.items()
        }


def make_evaluator(run: Run, evaluation: EvaluationSpec, names: Sequence[str]) -> Evaluator:
    """The evaluator that suits the run's model, for the objective and the named metrics."""
    recipe = run.setups[0].recipe
    metrics = [evaluation.metrics[name] for name in names]
    if isinstance(problem := run.setups[0].problem, ModelProblem):
        return ModelEvaluator(problem, metrics)
    identity = repr([recipe.loss_identity, *(evaluation.identities[name] for name in names)])
    return LinearEvaluator(require_linear(problem), len(run.setups), metrics, identity)


class _Waiting(NamedTuple):
    """A checkpoint whose points the evaluator holds."""

    checkpoint: int
    lanes: np.ndarray  # those that were still running


class _End(NamedTuple):
    """Where a lane stopped early, and why."""

    checkpoint: int
    reason: str
    error: str = ""


class TraceRecorder:
    """Fills series of shape [checkpoint][lane].

    Points wait until they fill the evaluator, so that a pass over the data serves many of them
    whether they come from one checkpoint of a wide pack or from many checkpoints of a lone run.

    Args:
        run: A run that has taken no step yet.
        evaluation: The checkpoints, and the metrics that there are.
        metrics: The names of those to record.
        timed: Whether to record seconds, which mean something only for a run that is alone.
    """

    def __init__(
        self, run: Run, evaluation: EvaluationSpec, metrics: Sequence[str], timed: bool
    ) -> None:
        self.run, self.evaluation, self.timed = run, evaluation, timed
        self.problem = run.setups[0].problem
        self.live = np.ones(len(run.setups), bool)
        self._metrics = [evaluation.metrics[name] for name in metrics]
        self._evaluator = make_evaluator(run, evaluation, metrics)
        self._series: dict[str, np.ndarray] = {}
        self._ends: dict[int, _End] = {}
        self._waiting: list[_Waiting] = []
        self._evaluated = np.zeros((len(evaluation.checkpoints), len(self.live)), bool)
        self._held_steps = -1

    @property
    def has_ended(self) -> bool:
        """Whether every lane has stopped or diverged."""
        return len(self._ends) == len(self.live)

    def series(self, name: str) -> np.ndarray:
        """The array that holds this series, which starts as NaN."""
        if name not in self._series:
            self._series[name] = np.full(self._evaluated.shape, np.nan)
        return self._series[name]

    def note(self, checkpoint: int, cost: int) -> None:
        """Record the running lanes, which have spent `cost`, at the checkpoint of this number."""
        self._count(checkpoint, self.live if self._ends else None, cost)
        steps = self.run.steps
        if np.count_nonzero(steps != self._held_steps):  # or the last measurements still hold
            self._held_steps = steps
            self._hold(checkpoint, self.live.copy())

    def stop(self, checkpoint: int, lane: int, reason: str, cost: int) -> None:
        """Record one lane for the last time."""
        lanes = np.arange(len(self.live)) == lane
        self._count(checkpoint, lanes, cost)
        self._hold(checkpoint, lanes)
        self._end(lane, _End(checkpoint, reason))

    def _count(self, checkpoint: int, lanes: np.ndarray | None, cost: int) -> None:
        """None stands for all lanes, which is several times quicker than a mask."""
        counters: dict[str, float] = {"cost": cost, "steps": self.run.steps}
        if self.timed:
            counters["seconds"] = self.run.seconds
        if isinstance(self.run, GeneratorRun):
            counters |= {self._column(name): value for name, value in self.run.logged.items()}
        elif isinstance(self.run, CompiledRun) and self.run.tries_steps:
            counters[FUNCTION_VALUES] = self.run.function_values
        for name, value in counters.items():
            if lanes is None:
                self.series(name)[checkpoint] = value
            else:
                np.copyto(self.series(name)[checkpoint], value, where=lanes)

    def _column(self, logged: str) -> str:
        """A number that a method logs never takes the place of one that is measured."""
        measured = ("objective", "cost", "steps", "seconds", "variance", *self.evaluation.metrics)
        return f"logged_{logged}" if logged in measured else logged

    def _hold(self, checkpoint: int, lanes: np.ndarray) -> None:
        self._evaluator.hold(self.run, len(self._waiting) * len(lanes))
        self._waiting.append(_Waiting(checkpoint, lanes))
        if (len(self._waiting) + 1) * len(lanes) > self._evaluator.capacity:
            self._evaluate()

    def _end(self, lane: int, end: _End) -> None:
        if lane not in self._ends or end.checkpoint <= self._ends[lane].checkpoint:
            self._ends[lane] = end
        self.live[lane] = False
        self.run.retire(lane)

    def _evaluate(self) -> None:
        waiting, self._waiting, width = self._waiting, [], len(self.live)
        found = self._evaluator.evaluate(len(waiting) * width)
        slots = np.flatnonzero([each.lanes for each in waiting])
        checkpoints = np.array([each.checkpoint for each in waiting])[slots // width]
        lanes = slots % width
        self._evaluated[checkpoints, lanes] = True
        self.series("objective")[checkpoints, lanes] = objective = found.objective[slots]
        for metric in self._metrics:
            if metric.rows:
                self.series(metric.name)[checkpoints, lanes] = found.means[metric.name][slots]
        sound = np.isfinite(objective) & (objective <= self.evaluation.ceiling)
        for k in np.flatnonzero(~sound):
            self._end(int(lanes[k]), _End(int(checkpoints[k]), "diverged"))
        if of_points := [metric for metric in self._metrics if not metric.rows]:
            self._measure(of_points, found, np.c_[slots, checkpoints, lanes][sound].tolist())

    @np.errstate(all="ignore")
    def _measure(self, metrics: list[Metric], found: Evaluation, places: list[list[int]]) -> None:
        """Call the metrics that take a point. One that raises fails its own lane alone."""
        problem, optimum, gradient = self.problem, self.evaluation.minimiser, None
        wants_gradient = any(metric.uses("gradient") for metric in metrics)
        columns = [(metric, self.series(metric.name)) for metric in metrics]
        for slot, checkpoint, lane in places:
            w = found.point(slot)
            w.setflags(write=False)  # all the metrics share it
            if wants_gradient:
                gradient = problem.least_subgradient(w, found.gradient(slot))
                gradient.setflags(write=False)
            offered = {"problem": problem, "gradient": gradient, "optimum": optimum}
            for metric, series in columns:
                try:
                    series[checkpoint, lane] = metric.of_point(w, offered)
                except Exception as error:
                    self._end(lane, _End(checkpoint, "", explain(error, metric.function)))

    def outcomes(self) -> list[Outcome]:
        """One for each lane, once the run has ended."""
        if self._waiting:
            self._evaluate()
        numbers = np.arange(len(self._evaluated))[:, None]
        last_evaluated = np.maximum.accumulate(np.where(self._evaluated, numbers, 0))
        for name in ("objective", *(metric.name for metric in self._metrics)):
            self._series[name] = np.take_along_axis(self.series(name), last_evaluated, axis=0)
        if self.problem.is_linear:  # all seeds share the start, and must agree on it to the bit
            self._series["objective"][self._series["steps"] == 0] = self.evaluation.f_initial
        return [self._outcome(lane) for lane in range(len(self.live))]

    def _outcome(self, lane: int) -> Outcome:
        run, last = self.run, len(self._evaluated) - 1
        usual = _End(last, "finished" if run.finished else "budget", run.error)
        end = self._ends.get(lane, usual)
        if end.error:
            return Outcome.failure(end.error)
        series = {name: values[:, lane].copy() for name, values in self._series.items()}
        for values in series.values():
            values[end.checkpoint :] = values[end.checkpoint]
        cost = int(series.pop("cost")[-1])
        own_costs = run.oracle.counters if isinstance(run, GeneratorRun) else set()
        counted = sorted({FUNCTION_VALUES, *own_costs})
        counters = tuple(name for name in map(self._column, counted) if name in series)
        for name in counters:
            series[name] = np.nan_to_num(series[name])  # none was spent before the first count
        state_bytes = run.state_bytes_of(lane) if isinstance(run, Pack) else run.state_bytes
        if end.reason != "diverged":
            return Outcome("ok", end.reason, cost, state_bytes, series, counters=counters)
        lower_is_better = {"objective", *(m.name for m in self._metrics if m.better == "lower")}
        for name in series.keys() - {"steps", "seconds", *counters}:
            series[name][end.checkpoint :] = np.inf if name in lower_is_better else np.nan
        return Outcome("diverged", end.reason, cost, state_bytes, series, counters=counters)
