"""One step of a rule under its schedule, as formulas of one coordinate.

Nothing here knows where the gradient comes from, or how weights are stored. The parts are called
once on expressions, and what they return can be inspected, to choose a stepper, and compiled.

The formulas are written in these inputs:

| Input | At | Meaning |
|---|---|---|
| `w`, `start`, `anchor`, `noise` | a coordinate | as a rule sees them |
| `estimate` | a coordinate | the estimate of the loss's gradient, with no penalty |
| `penalised` | a coordinate | false at an intercept |
| `state NAME`, `schedule NAME`, `mean NAME` | either | what is kept between steps |
| `setting NAME` | a lane | a hyperparameter |
| `t`, `n`, `steps`, `batches`, `l2`, `l1`, `seen`, `batch_loss` | a lane | numbers of the run |
| `line NAME` | a lane | what a line search knows of its batch: see `schedule_inputs` |
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from stochopt_bench.engine.constraints import TracedRule, needs_projecting
from stochopt_bench.engine.schedule_inputs import schedule_inputs, trial_loss, where_penalised
from stochopt_bench.engine.simplify import simplified
from stochopt_bench.lanes import Expression, fma
from stochopt_bench.lanes.expression import Reduction, inputs_of, variable, walk
from stochopt_bench.lanes.search import TrialLoop
from stochopt_bench.plugins.diagnostics import (
    PluginError,
    at_definition,
    blaming,
    checked_call,
    tracing,
)
from stochopt_bench.plugins.modifiers import clipped, warmed_up
from stochopt_bench.plugins.parts import Estimator, Part, Rule, Schedule
from stochopt_bench.plugins.plain import TracedL1
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import Penalties
from stochopt_bench.problems.penalties.built_in import onto_ball

CONSTANTS = ("n", "steps", "batches", "l2", "l1")  # the same in every lane and at every step
_AT_A_COORDINATE = ("w", "start", "anchor", "noise", "estimate")
_W, _PENALISED = variable("w"), variable("penalised")


@dataclass(frozen=True, eq=False)
class Update:
    """The new value of all that a step changes, by the name of its input.

    Attributes:
        vectors: `w`, and each state that has a value at every coordinate.
        scalars: Each state that is one number for the run.
    """

    vectors: dict[str, Any]
    scalars: dict[str, Any]

    @cached_property
    def results(self) -> list[Any]:
        """Every formula."""
        return [*self.vectors.values(), *self.scalars.values()]

    @cached_property
    def inputs(self) -> list[str]:
        """The names that the formulas read."""
        return inputs_of(self.results)

    @cached_property
    def vector_inputs(self) -> frozenset[str]:
        """The inputs that have a number at each coordinate."""
        means = (name for name in self.inputs if name.startswith("mean "))
        return frozenset([*_AT_A_COORDINATE, *self.vectors, *means])

    @cached_property
    def reductions(self) -> list[Reduction]:
        """Every total over the coordinates, each after those that it needs."""
        return [node for node in walk(self.results) if isinstance(node, Reduction)]

    def is_uniform(self, formula: Any) -> bool:
        """Whether it has one value at all coordinates."""
        names = formula.variables if isinstance(formula, Expression) else frozenset()
        return "penalised" not in names and names.isdisjoint(self.vector_inputs)

    @cached_property
    def reads_line(self) -> bool:
        """Whether the schedule looks along the batch's own gradient."""
        return any(name.startswith("line ") for name in self.inputs)

    @cached_property
    def searched(self) -> list[Expression]:
        """The trials of a schedule: those in a loop as that loop, and any others as themselves."""
        nodes = list(walk(self.results))
        paid = {node: node for node in nodes if node.function is trial_loss}
        for loop in (node for node in nodes if isinstance(node, TrialLoop)):
            paid |= {node: loop for node in loop.body() if node in paid}
        return list(paid.values())

    @cached_property
    def trials(self) -> Any:
        """The formula for how often a step evaluates its batch at a trial point, or None."""
        counts = [each.tried if isinstance(each, TrialLoop) else 1.0 for each in self.searched]
        return sum(counts[1:], counts[0]) if counts else None


def is_number(value: Any) -> bool:
    """Whether a hyperparameter is passed to a kernel when it runs, and not traced into it."""
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def options_of(setup: Setup) -> dict[str, Any]:
    """The parts' hyperparameters that are not numbers. A part may branch on these."""
    names = (name for part in setup.recipe.parts for name in part.hyperparameters)
    return {name: setup[name] for name in names if not is_number(setup[name])}


def settings_for(
    part: Part, options: Mapping[str, Any], per_lane: Callable[[str], Any]
) -> dict[str, Any]:
    """A part's hyperparameters: each is an option, or else `per_lane("setting NAME")`."""
    return {
        name: options[name] if name in options else per_lane(f"setting {name}")
        for name in part.hyperparameters
    }


def constants_of(setup: Setup) -> dict[str, Any]:
    """The values of `CONSTANTS`."""
    problem = setup.problem
    values = problem.n, setup.steps, problem.n / setup.batch_size, problem.l2, problem.l1
    return dict(zip(CONSTANTS, values, strict=True))


def first_values(setup: Setup) -> dict[str, Any]:
    """What the states of the rule and the schedule hold before the first step."""
    parts = {"state": setup.recipe.method.core, "schedule": setup.recipe.schedule}
    return {
        f"{prefix} {name}": _first_value(first, setup)
        for prefix, part in parts.items()
        for name, first in (part.state.items() if part else ())
    }


def _first_value(first: Any, setup: Setup) -> Any:
    if not callable(first):
        return first
    with blaming(first):
        return first(setup)


def _start_as_vectors(setup: Setup) -> tuple[str, ...]:
    try:
        return tuple(name for name, first in first_values(setup).items() if np.ndim(first))
    except PluginError:  # its run meets the error again, which then fails that setting alone
        return ()


def lane_arguments(names: Iterable[str], setups: Sequence[Setup]) -> dict[str, np.ndarray]:
    """For each `setting NAME` among a kernel's arguments, its value in each lane.

    It is 0 in a lane whose own estimator has no such hyperparameter.
    """
    return {
        name: np.array([setup.get(name.removeprefix("setting "), 0) for setup in setups], float)
        for name in names
        if name.startswith("setting ")
    }


@dataclass(frozen=True)
class _Request:
    """What decides the formulas."""

    identity: str
    described_options: str
    has_l1: bool
    start_as_vectors: tuple[str, ...]
    modifiers: tuple[str, ...]
    rule: Rule = field(compare=False)
    schedule: Schedule | None = field(compare=False)
    estimator: Estimator = field(compare=False)
    options: Mapping[str, Any] = field(compare=False)
    penalty: Penalties = field(compare=False)


def update_of(setup: Setup) -> Update:
    """Trace a compiled method. Setups that differ only in numbers get the same object."""
    recipe, penalty, options = setup.recipe, setup.problem.penalty, options_of(setup)
    return _trace(
        _Request(
            recipe.identity,
            repr([setup.settings[name] for name in options]),
            setup.problem.l1 > 0,
            _start_as_vectors(setup),
            recipe.modifiers,
            cast(Rule, recipe.method.core),
            recipe.schedule,
            cast(Estimator, recipe.estimator),
            options,
            penalty,
        )
    )


@lru_cache(maxsize=1024)
def _trace(request: _Request) -> Update:
    rule, schedule, combine = request.rule, request.schedule, request.estimator.combine
    new: dict[str, Any] = {}

    def call(part: Part, prefix: str, inputs: Mapping[str, Any]) -> Any:
        state = {name: variable(f"{prefix} {name}") for name in part.state}
        settings = settings_for(part, request.options, variable)
        numbers = {name: variable(name) for name in ("t", "seen", *CONSTANTS)}
        result, *kept = checked_call(part, settings, state, inputs, numbers)
        new.update({each.name: value for each, value in zip(state.values(), kept, strict=True)})
        return result

    loss_gradient = variable("estimate")
    if combine:
        means = {name: variable(f"mean {name}") for name in combine.anchor_means}
        loss_gradient = call(combine, "mean", {"estimate": loss_gradient} | means)
    g = _with_smooth_penalties(loss_gradient, request.penalty.extra_gradient)
    if "clip" in request.modifiers:
        g, loss_gradient = (clipped(each, variable("setting clip")) for each in (g, loss_gradient))
    l1 = _l1_input(request)
    inputs = {name: variable(name) for name in ("w", "start", "anchor", "noise")}
    inputs |= {"g": g, "loss_gradient": loss_gradient, "mu": variable("l2")}
    inputs |= {"l2": where_penalised(variable("l2")), "l1": l1}
    if schedule:

        def step_at(t: Any, steps: Any) -> Any:
            times = {"t": t, "steps": steps}
            return call(schedule, "schedule", schedule_inputs(schedule, g, request.penalty) | times)

        t, steps = variable("t"), variable("steps")
        if "warmup" in request.modifiers:
            step = inputs["step"] = warmed_up(step_at, t, steps, variable("setting warmup"))
        else:
            step = inputs["step"] = step_at(t, steps)
    else:
        step = variable("setting step")
    if rule.uses("steps_squared"):
        inputs["steps_squared"] = new["steps_squared"] = fma(step, step, variable("steps_squared"))
    w = call(rule, "state", inputs)
    if rule.projected:
        w = onto_ball(w, variable("setting radius"))
    update = _sorted_by_kind({"w": w} | new, request)
    if request.penalty.extra_prox and w is not _W:
        states = [value for name, value in new.items() if name.startswith("state ")]
        traced = TracedRule(
            rule, w, states, [g, loss_gradient, step], l1.steps, update.vector_inputs
        )
        if needs_projecting(traced, request.penalty):
            update = _sorted_by_kind({"w": l1.extra_prox(w, 1.0)} | new, request)
    _check_totals(update, rule)
    new = simplified(update.vectors | update.scalars, update.is_uniform)
    return _sorted_by_kind(new, request)


def _with_smooth_penalties(loss_gradient: Any, extra_gradient: Any) -> Any:
    g = fma(where_penalised(variable("l2")), _W, loss_gradient)
    if extra_gradient:
        with tracing(extra_gradient):
            g = g + where_penalised(extra_gradient(_W))
    return g


def _l1_input(request: _Request) -> Any:
    """A plain 0 if nothing is proximal, so that `sb.prox` compiles to nothing."""
    extra = request.penalty.extra_prox
    if extra is None:
        return where_penalised(variable("l1")) if request.has_l1 else 0.0

    def sparing_the_intercept(w: Any, step: Any) -> Any:
        with tracing(extra):
            return np.where(_PENALISED, extra(where_penalised(w), step), w)

    return TracedL1(where_penalised(variable("l1")), not request.has_l1, sparing_the_intercept)


def _sorted_by_kind(new: dict[str, Any], request: _Request) -> Update:
    """A state is a vector if it starts as one, is read as a point, or depends on a coordinate."""
    rule = request.rule
    vectors = {"w", f"state {rule.output}", f"state {rule.anchor_at}", *request.start_as_vectors}
    vectors |= {name for name in new if name.startswith("mean ")}
    while True:
        update = Update(
            {name: value for name, value in new.items() if name in vectors},
            {name: value for name, value in new.items() if name not in vectors},
        )
        more = {name for name, value in update.scalars.items() if not update.is_uniform(value)}
        if not more:
            return update
        vectors |= more


def _check_totals(update: Update, rule: Rule) -> None:
    for total in update.reductions:
        if total.function is np.add and update.is_uniform(total.operands[0]):
            reason = (
                f"{rule.name} takes sb.sum or sb.norm of a number that is the same at every "
                "weight, such as a step, another total, or state that depends on no coordinate"
            )
            raise PluginError(at_definition(rule.function, reason))
