"""Every number and sentence that a table, figure or page shows, computed on first use."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from stochopt_bench.analysis import comparisons, curves, summary, trials, verdicts, wording
from stochopt_bench.analysis.caveats import caveats
from stochopt_bench.analysis.findings import Findings
from stochopt_bench.analysis.measures import Measure, measures_of, rounding_floor
from stochopt_bench.analysis.progress import progress
from stochopt_bench.analysis.records import ProblemResult, problem_results
from stochopt_bench.analysis.runs import METHOD, SETTING, Runs
from stochopt_bench.analysis.targets import TARGETS, cost_column
from stochopt_bench.experiment import Experiment
from stochopt_bench.outcome import THRESHOLD_STOPS


class Study:
    """The analysis of one experiment.

    Attributes:
        experiment: The frames that were stored.
        goal: The relative gap in `tune_for`, if that is a number.
        targets: The relative gaps whose cost is measured, loosest first.
        optimizers: The labels, in the suite's order.
        measures: Each metric, and the running best of each, by name.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        tune_for = experiment.suite.get("tune_for")
        self.goal = float(tune_for) if isinstance(tune_for, Real) else None
        self.targets = sorted({*TARGETS, *filter(None, [self.goal])}, reverse=True)
        self.optimizers = [str(name) for name in experiment.methods["optimizer"].unique()]
        self.measures = measures_of(experiment.metrics)
        self._curves: dict[tuple[str, str], pd.DataFrame] = {}
        self._tuning: dict[str, pd.DataFrame] = {}
        self._slices: dict[tuple[str, ...], pd.DataFrame] = {}

    @cached_property
    def records(self) -> list[ProblemResult]:
        """The problems, with their methods and runs."""
        return list(problem_results(self.experiment, self.measures, self.goal).values())

    @cached_property
    def problems(self) -> pd.DataFrame:
        """Indexed by name, with the cost of an `epoch`, the ranked `measure` and its floor."""
        frame = self.experiment.problems.astype({"problem": str, "f_star": float, "n": float})
        return frame.assign(
            epoch=frame["n"],
            measure=[problem.measure.name for problem in self.records],
            measure_floor=[problem.measure_floor for problem in self.records],
        ).set_axis(list(frame["problem"]))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per problem and optimizer, best first."""
        recorded = [self.measures[name] for name in self.experiment.metrics if name != "variance"]
        standings = {
            name: verdicts.standings(judgement, self.rivals[name])
            for name, judgement in self._judgements.items()
        }
        methods = self.experiment.methods
        return summary.summarise(self.records, methods, recorded, self.targets, standings)

    @cached_property
    def rivals(self) -> dict[str, list[comparisons.MethodComparison]]:
        """Each problem's comparisons with its reference."""
        return comparisons.compare(self.records)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The same as a frame, with effects and intervals."""
        return comparisons.frame([each for own in self.rivals.values() for each in own])

    @cached_property
    def findings(self) -> dict[str, Findings]:
        """Each problem's answer, in sentences."""
        failures = self.failures
        return {
            problem.name: Findings(
                *self._judgements[problem.name],
                progress=progress(problem),
                caveats=caveats(problem, failures[failures["problem"] == problem.name]),
            )
            for problem in self.records
        }

    @cached_property
    def _judgements(self) -> dict[str, verdicts.Judgement]:
        return {each.name: verdicts.judge(each, self.rivals[each.name]) for each in self.records}

    @cached_property
    def unfinished(self) -> str:
        """A sentence on what an interrupted run lacks, or "" if it is whole."""
        runs = self.experiment.runs
        missing = int((runs["status"] == "missing").sum())
        if self.experiment.complete and not missing:
            return ""
        statuses = [method.status for problem in self.records for method in problem.methods]
        lacks = []
        if missing:
            lacks.append(f"{missing:,} of the {wording.count(len(runs), 'run')} planned so far")
        if absent := statuses.count("missing"):
            lacks.append(f"{absent} of {wording.count(len(statuses), 'result')}")
        detail = f" Missing: {wording.listing(lacks)}." if lacks else ""
        return f"This run is unfinished.{detail} Run it again to finish it; finished work is kept."

    @cached_property
    def charges_values(self) -> bool:
        """Whether some method also paid for function values: in a line search, or to stop."""
        traces = self.experiment.traces
        have_a_price = self.experiment.suite.get("value_cost", 1) > 0
        if have_a_price and "function_values" in traces and (traces["function_values"] > 0).any():
            return True
        return any(f"stop_{name}" in traces for name in THRESHOLD_STOPS)

    @property
    def cost_title(self) -> str:
        """The title of an axis of `grad_evals`."""
        if self.charges_values:
            return "Gradient and function evaluations"
        return "Gradient evaluations"

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """Every hyperparameter of each reported setting, as a dict in `values`."""
        rows = [
            (problem.name, method.label, "final", method.final.setting, method.final.values)
            for problem in self.records
            for method in problem.reported
        ]
        return pd.DataFrame(rows, columns=[*SETTING, "values"])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every setting that tuning tried, with its score."""
        return trials.scored_trials(self.records)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The number of `runs` that ended in each distinct error."""
        failed = self.experiment.runs[self.experiment.runs["status"] == "failed"]
        keys = [*METHOD, "error"]
        if failed.empty:  # grouping nothing is not quick
            return pd.DataFrame(columns=[*keys, "runs"])
        groups = failed[keys].astype(object).fillna("").astype(str).groupby(keys, sort=False)
        return groups.size().rename("runs").reset_index()

    def curves(self, column: str, phase: str = "final") -> pd.DataFrame:
        """The median and quartiles of a measure at each checkpoint, with every kind of cost."""
        if (column, phase) not in self._curves:
            costs = [name for name, metric in self.experiment.metrics.items() if metric.is_cost]
            frame = curves.curves(self.records, self.metric(column), phase, costs)
            self._curves[column, phase] = frame
        return self._curves[column, phase]

    def tuning(self, column: str) -> pd.DataFrame:
        """Each setting's mean on the tuning seeds, in a measure or a cost of the summary.

        It is taken as tuning takes it, so that the chosen setting is the best one in a figure.
        """
        targets = {cost_column(target): target for target in self.targets}

        def result(problem: ProblemResult, runs: Runs) -> float:
            if column in targets:
                costs = problem.to_target(runs, targets[column]).cost
                return np.inf if np.isinf(costs).all() else np.minimum(costs, problem.budget).mean()
            if column == "cost_to_stop":
                return problem.to_stop(runs).cost.mean()
            measure = self.metric(column)
            with np.errstate(divide="ignore", invalid="ignore"):
                ends = runs.ends(measure)
                return np.exp(np.log(ends).mean()) if measure.by_ratio else ends.mean()

        if column not in self._tuning:
            self._tuning[column] = trials.tuning_results(self.records, result)
        return self._tuning[column]

    def sensitivity(self, column: str, by: Sequence[str] = ("text",)) -> pd.DataFrame:
        """The rows of `tuning` that differ from the chosen setting only in the columns `by`."""
        if (column, *by) not in self._slices:
            self._slices[column, *by] = trials.slices(self.tuning(column), list(by))
        return self._slices[column, *by]

    def profiles(self, optimizers: Sequence[str]) -> pd.DataFrame:
        """The performance profiles of some methods, for each target."""
        return curves.performance_profiles(self.records, optimizers, self.targets)

    def metric(self, name: str) -> Measure:
        """The description of a metric or a running best. One that was not recorded is empty."""
        return self.measures.get(name) or Measure(name=name, title=name, source=name)

    def floor(self, problem: str, name: str) -> float:
        """The rounding error of a measure on a problem."""
        row = self.problems.loc[problem]
        return rounding_floor(self.metric(name), row["floor"], row.get("metric_floors", {}))
