"""Checks a whole suite before any work starts, then finds each problem's optimum."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stochopt_bench import data
from stochopt_bench.data.dataset import Dataset
from stochopt_bench.engine.recorder import EvaluationSpec
from stochopt_bench.errors import InputError
from stochopt_bench.optimizers import METHODS
from stochopt_bench.plugins.parts import Generator
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import FiniteSum, Problem
from stochopt_bench.runner import limits, measures, naming
from stochopt_bench.runner.cells import PreparedProblem
from stochopt_bench.runner.checkpoints import checkpoint_costs
from stochopt_bench.runner.criterion import metric_behind, scoring_for
from stochopt_bench.runner.entries import validated_method
from stochopt_bench.runner.execution import memory
from stochopt_bench.runner.execution.process_pool import process_pool
from stochopt_bench.runner.execution.shared_arrays import with_mapped_data
from stochopt_bench.runner.model_problems import build_model_problem, model_kind, no_data
from stochopt_bench.runner.obstacles import refuse_useless
from stochopt_bench.runner.problem_facts import problem_facts, stored_optimum_facts
from stochopt_bench.runner.tuner import MethodTuner
from stochopt_bench.runner.validated import ValidatedMethod, ValidatedProblem
from stochopt_bench.store import Store
from stochopt_bench.store.manifest import ProblemRecord
from stochopt_bench.suite import ProblemSpec, Suite, described


def build_problem(spec: ProblemSpec, folder: Path) -> FiniteSum:
    """Loads a problem's data, with paths relative to `folder`, and sets up its objective."""
    return _problem_on(_dataset(spec, folder), spec)


def _build_problems(specs: Sequence[ProblemSpec], folder: Path) -> list[FiniteSum]:
    """Those that differ only in their objective share one copy of the data."""
    datasets: dict[str, Dataset] = {}
    problems = []
    for spec in specs:
        sources = spec.dataset, spec.test, spec.sample_weight
        names = [each if isinstance(each, str | float) else id(each) for each in sources]
        key = repr((names, spec.target, spec.validation, spec.scale, spec.options))
        if key not in datasets or spec.dataset is None:
            datasets[key] = _dataset(spec, folder)
        problems.append(_problem_on(datasets[key], spec))
    return problems


def _dataset(spec: ProblemSpec, folder: Path) -> Dataset:
    if (kind := model_kind(spec)) and spec.dataset is None:
        return no_data(kind)
    return data.load(
        spec.dataset,
        target=spec.target,
        test=spec.test,
        validation=spec.validation,
        sample_weight=spec.sample_weight,
        scale=spec.scale,
        options=spec.options,
        folder=folder,
    )


def _problem_on(dataset: Dataset, spec: ProblemSpec) -> FiniteSum:
    if kind := model_kind(spec):
        return build_model_problem(spec, kind, dataset)
    return Problem.build(
        dataset,
        loss=spec.loss,
        l2=spec.l2,
        l1=spec.l1,
        penalty=spec.penalty,
        intercept=spec.intercept,
        bias_column=spec.bias_column,
        delta=spec.delta,
        start=spec.start,
    )


def check(suite: Suite, folder: Path, lenient: bool = False) -> list[ValidatedProblem]:
    """Unless `lenient`, an optimizer that applies to none of the problems is an error."""
    methods = [METHODS[spec.name] for spec in suite.optimizers]
    tuned_for = metric_behind(suite.tune_for)
    metrics = measures.wanted_metrics(suite.metrics, tuned_for)
    limits.check_grid(suite, methods)
    labels = naming.optimizer_labels(suite.optimizers, methods)
    problems = _build_problems(suite.problems, folder)
    has_generator = any(isinstance(method.core, Generator) for method in methods)
    for k, problem in enumerate(problems):
        if has_generator or problem.holds_python_code:
            problems[k] = with_mapped_data(problem, process_pool().mapped)
    names = naming.problem_names(suite.problems, problems)
    measures.check_metrics(metrics, tuned_for, dict(zip(names, problems, strict=True)))
    validated = []
    for name, spec, problem in zip(names, suite.problems, problems, strict=True):
        budget = round(suite.epochs * problem.n)
        if budget < 1:
            raise InputError(f"epochs = {suite.epochs} is less than one row of {name}.")
        entries = zip(labels, suite.optimizers, strict=True)
        own = [validated_method(label, entry, problem, budget, suite) for label, entry in entries]
        validated.append(ValidatedProblem(name, spec, problem, budget, own, metrics))
    refuse_useless(validated, suite.seeds, lenient)
    for each in validated:
        for method in each.applicable:
            _trace(method.search.grid)
    return validated


def _trace(setups: list[Setup]) -> None:
    """A mistake in a compiled part or a loss shows when it is traced."""
    for setup in {setup.recipe: setup for setup in setups}.values():
        if setup.recipe.compiled:
            memory.needed(setup)


def tuners_for(suite: Suite, validated: ValidatedProblem, store: Store) -> list[MethodTuner]:
    """Finds a problem's optimum, unless it is stored, and gives a tuner for each method."""
    problem, budget = validated.problem, validated.budget
    facts = problem_facts(problem, stored_optimum_facts(problem, validated.spec, store))
    has_gap = not math.isnan(facts["f_star"])
    has_target = has_gap and isinstance(suite.tune_for, float)
    costs = checkpoint_costs(budget, problem.n, suite.checkpoints, has_target)
    evaluation = EvaluationSpec(tuple(costs), facts["f_initial"], facts["f_star"], facts["floor"])
    evaluation, notes = measures.with_metrics(
        evaluation, problem, validated.metrics, metric_behind(suite.tune_for), store
    )
    scoring = scoring_for(suite.tune_for, evaluation, validated.spec.f_star is not None)
    facts["problem"] = validated.name
    facts["notes"] = facts["notes"] + notes
    record = ProblemRecord(
        **facts,
        scale=validated.spec.scale,
        budget=budget,
        checkpoints=len(costs) - 1,
        checkpoint_costs=costs,
        metric_floors=evaluation.metric_floors,
        criterion=scoring.measure.name,
        given=described(validated.spec),
    )
    tuning_metrics = tuple(evaluation.metrics.keys() & {scoring.measure.source})
    prepared = PreparedProblem(
        problem, evaluation, record, tuning_metrics, suite.keep_weights, suite.base_seed
    )
    methods = validated.methods if has_gap else map(_without_optimum, validated.methods)
    tuners = [MethodTuner(suite, prepared, scoring, method) for method in methods]
    if tuned := [each for each in tuners if each.method.search.most_trials]:
        tuned[0].leads = True  # a guess, so that estimates of the work count on a leader
    return tuners


def _without_optimum(method: ValidatedMethod) -> ValidatedMethod:
    if method.reason or method.search.grid[0].stops.keys() <= {"stop_objective"}:
        return method
    return replace(method, reason="it stops at a gap, and this problem has no certified optimum")
