"""Drives a run from checkpoint to checkpoint and measures it there, off the clock."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from stochopt_bench.engine.linear.estimates import mean_squared_error
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.linear.run_ahead import run_ahead
from stochopt_bench.engine.linear.searching_pack import SearchingPack
from stochopt_bench.engine.recorder import EvaluationSpec, TraceRecorder
from stochopt_bench.engine.run import Run
from stochopt_bench.outcome import Outcome
from stochopt_bench.problems import require_linear

_VARIANCE_POINTS = 10


def record(
    run: Run,
    evaluation: EvaluationSpec,
    metrics: Sequence[str] = (),
    timed: bool = False,
    variance: bool = False,
    weights: Sequence[int] = (),
) -> list[Outcome]:
    """Take a run to the last checkpoint, and give one outcome for each of its setups.

    Args:
        run: A run that has taken no step yet.
        evaluation: The checkpoints, and the metrics that there are.
        metrics: The names of those to record for every lane, besides the objective.
        timed: Whether to record seconds, for a run that is alone.
        variance: Whether to record the estimator's error at some checkpoints, likewise.
        weights: The lanes whose outcomes hold their last iterate.
    """
    recorder = TraceRecorder(run, evaluation, metrics, timed)
    stopping = _Stopping(run, evaluation)
    if isinstance(run, SearchingPack):
        run.expect(evaluation.checkpoints)
    ahead = None
    if isinstance(run, Pack) and not (timed or variance or stopping.thresholds):
        ahead = run_ahead(run, evaluation.checkpoints)
    last = len(evaluation.checkpoints) - 1
    # A spacing that shared a factor with a cycle of three epochs would see one phase of it only.
    every = next(k for k in count(math.ceil(last / _VARIANCE_POINTS)) if math.gcd(k, 6) == 1)
    points: dict[int, np.ndarray] = {}  # of the lanes that stop before their pack does
    for k, checkpoint in enumerate(evaluation.checkpoints):
        for lane, reason in stopping.check_until(checkpoint, recorder.live):
            if lane in weights:
                points[lane] = run.point(lane)
            recorder.stop(k, lane, reason, run.cost + stopping.spent)
        if recorder.has_ended:
            break
        limit = stopping.allowance(checkpoint)
        if variance and (k % every == 0 or k == last) and isinstance(run, Pack):
            recorder.series("variance")[k] = _error_near(run, limit)
        if ahead:
            next(ahead)
        else:
            run.advance(limit)
        recorder.note(k, run.cost + stopping.spent)
    outcomes = recorder.outcomes()
    for lane in weights:
        if outcomes[lane].status == "ok":
            point = points[lane] if lane in points else run.point(lane)
            outcomes[lane] = replace(outcomes[lane], weights=point)
    return outcomes


def _error_near(pack: Pack, cost: int) -> float:
    if not pack.plan.estimator.uses("previous_slope"):
        pack.advance(cost)
        return mean_squared_error(pack)
    pack.advance(cost - pack.plan.estimator.queries * pack.setups[0].batch_size)
    previous, steps = pack.read("w"), pack.steps
    pack.advance(cost, steps + 1)
    return mean_squared_error(pack, previous) if pack.steps > steps else np.nan


class _Stopping:
    """Thresholds are checked once an epoch. A check reads every row, so it costs an epoch too."""

    def __init__(self, run: Run, evaluation: EvaluationSpec) -> None:
        self.run, self.f_star, self.n = run, evaluation.f_star, run.setups[0].problem.n
        self.thresholds = run.setups[0].stops
        self.due, self.spent, self.checked_step = self.n, 0, 0

    def allowance(self, checkpoint: int) -> int:
        """What the method itself may have spent by this checkpoint."""
        return min(checkpoint - self.spent, self.due) if self.thresholds else checkpoint

    def check_until(self, checkpoint: int, live: np.ndarray) -> Iterator[tuple[int, str]]:
        while self.thresholds and live.any() and self.due + self.spent + self.n <= checkpoint:
            self.run.advance(self.due)
            self.due += self.n
            if self.run.steps > self.checked_step:
                self.spent, self.checked_step = self.spent + self.n, self.run.steps
                for lane in map(int, np.flatnonzero(live)):
                    if reason := self._reason(self.run.point(lane)):
                        yield lane, reason

    def _reason(self, w: np.ndarray) -> str | None:
        problem = self.run.setups[0].problem
        objective = problem.objective(w)
        met = {
            "stop_objective": lambda threshold: objective < threshold,
            "stop_gap": lambda threshold: objective - self.f_star <= threshold,
            "stop_certificate": lambda threshold: (
                np.isfinite(objective) and require_linear(problem).certificate(w) <= threshold
            ),
        }
        for name, threshold in self.thresholds.items():
            if met[name](threshold):
                return name.removeprefix("stop_")
        return None
