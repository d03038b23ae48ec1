"""Chooses the stepper and the layout of a linear model's kernel, and who may share a pack."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np

from stochopt_bench.engine.linear import forms, idle, mixing
from stochopt_bench.engine.linear.layout import BLOCK, Layout
from stochopt_bench.engine.step_plan import StepPlan, step_plan
from stochopt_bench.engine.update import (
    Update,
    first_values,
    is_number,
    options_of,
    settings_for,
    update_of,
)
from stochopt_bench.lanes.expression import variable
from stochopt_bench.plugins.diagnostics import PluginError, checked_call
from stochopt_bench.plugins.parts import Estimator
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import Loss

StepperName = Literal[
    "lazy", "lazy-norms", "lazy-average", "lazy-decay", "resting", "proximal", "affine", "sweep"
]

# A stepper pays once the coordinates outnumber a batch's nonzeros so many times.
_LEAST_SPARSITY: dict[StepperName, float] = {
    "lazy-norms": 2,
    "lazy-average": 24,
    "lazy-decay": 2,
    "resting": 6,
    "proximal": 24,
    "affine": 40,
}
_CLEARING_SPARSITY = 4
_LONG_ROW = 64  # columns
_CACHED_NUMBERS = 2**16  # about what one core's cache holds
# Beyond both of these, a sweep over a pack's state falls out of the cache.
_WIDE_SPARSITY, _WIDE_COLUMNS = 8, 2048


@dataclass(frozen=True)
class LinearPlan(StepPlan):
    """A linear model's kernel also reads the rows and computes the loss, so its plan has more."""

    layout: Layout
    stepper: StepperName
    alone: bool
    has_sparse_batches: bool  # scratch vectors are quicker to clear at their nonzeros than whole
    outgrows_cache: bool  # so that a row's weights should be fetched a step ahead
    has_long_rows: bool  # dense ones, on which loads and stores take most of a step
    corrects_sampling: bool  # the sampler weights each row, to stay unbiased
    has_sample_weights: bool
    loss: Loss = field(compare=False)
    other_methods: tuple[StepPlan, ...] = ()  # whose estimators some of the lanes follow

    @classmethod
    def of(cls, setup: Setup, lanes: int, alone: bool) -> "LinearPlan":
        """The plan for a pack of this width that holds this setup."""
        shared, problem, sampler = step_plan(setup), setup.linear_problem, setup.recipe.sampler
        layout = Layout.of(problem, problem.X, lanes, alone)
        stepper = choose_stepper(setup, shared.update)
        sums_batches = stepper == "sweep" or shared.update.reads_line
        return cls(
            **vars(shared),
            layout=layout,
            stepper=stepper,
            alone=alone,
            has_sparse_batches=sums_batches and sparsity(setup) > _CLEARING_SPARSITY,
            outgrows_cache=layout.width >= BLOCK and problem.d * layout.width > _CACHED_NUMBERS,
            has_long_rows=not layout.sparse and problem.d >= _LONG_ROW,
            corrects_sampling=bool(sampler and sampler.row_weights),
            has_sample_weights=problem.sample_weight is not None,
            loss=problem.loss,
        )

    @classmethod
    def of_pack(cls, setups: Sequence[Setup], lanes: int, alone: bool) -> "LinearPlan":
        """The plan for setups that share a `pack_key`, and may be of several methods."""
        first, *others = mixing.one_of_each_method(setups)
        return replace(cls.of(first, lanes, alone), other_methods=tuple(map(step_plan, others)))

    @property
    def reads_ahead(self) -> bool:
        """Whether a step can take the next row's dot products as it moves along a dense row."""
        estimator = self.estimator
        if estimator.uses("previous_slope") or estimator.decay or not estimator.queries:
            return False
        return self.single and not self.layout.sparse

    @property
    def takes_blocks(self) -> bool:
        """Whether several lazy steps share each pass over the vectors."""
        is_plain = self.stepper == "lazy" and self.reads_ahead and not self.update.reads_line
        return is_plain and self.has_long_rows and not self.layout.blocked

    @property
    def keeps_anchor_slopes(self) -> bool:
        """Whether a full pass leaves the anchor's slopes in a table, to save finding them again.

        The cost is charged all the same. A run that is timed does the work that its method names.
        """
        return not self.alone and self.estimator.uses("anchor_slope")

    @property
    def closed_form(self) -> forms.Proximal | forms.Affine | None:
        """What the stepper catches idle coordinates up with, if they move at all."""
        if self.stepper == "proximal":
            return forms.as_proximal(self.update)
        return forms.as_affine(self.update) if self.stepper == "affine" else None


def pack_key(setup: Setup) -> Hashable:
    """Setups on one seed may share a pack if this is equal."""
    recipe, update = setup.recipe, update_of(setup)
    per_lane = {name for part in recipe.parts for name in part.hyperparameters}
    per_lane |= {name.removeprefix("setting ") for name in update.inputs} | {"step"}
    per_lane -= {*recipe.structural, *(recipe.sampler.hyperparameters if recipe.sampler else ())}
    shared = {
        name: value
        for name, value in setup.settings.items()
        if name not in per_lane or not is_number(value)
    }
    method: Hashable = recipe
    if can_mix(setup):
        method = mixing.rest_of_method(setup)
        shared = {name: shared[name] for name in sorted(shared.keys() - mixing.SETTINGS)}
    stepper = choose_stepper(setup, update)
    return method, repr((shared, list(update.vectors), setup.anchor_periods, stepper))


def can_mix(setup: Setup) -> bool:
    """Whether it may share a pack with methods that have other estimators."""
    update = update_of(setup)
    is_lazy = choose_stepper(setup, update) == "lazy" and not update.reads_line
    is_plain = mixing.has_plain_estimator(setup) and not mixing.takes_a_reserved_name(setup)
    return is_lazy and is_plain and "seen" not in update.inputs


def gains_from_lanes(setup: Setup) -> bool:
    """Whether settings of this kind should run in packs."""
    update = update_of(setup)
    stepper, is_wide = choose_stepper(setup, update), setup.problem.d > _WIDE_COLUMNS
    if update.trials is not None and (is_wide or setup.stops):
        return False  # such a pack keeps a copy of its points for every checkpoint
    if stepper == "affine":
        return "t" not in update.inputs  # or when it stops sweeping would depend on its neighbours
    return not (stepper == "sweep" and is_wide and sparsity(setup) > _WIDE_SPARSITY)


def sparsity(setup: Setup) -> float:
    """How many coordinates there are for each number that a batch stores."""
    X = setup.problem.X
    return X.shape[0] * X.shape[1] / (max(X.size, 1) * setup.batch_size)


def choose_stepper(setup: Setup, update: Update) -> StepperName:
    """The cheapest stepper that gives this update's iterates."""
    estimator = cast(Estimator, setup.recipe.estimator)
    if not estimator.queries or (estimator.combine and estimator.combine.state):
        return "sweep"

    def pays(stepper: StepperName) -> bool:
        return sparsity(setup) > _LEAST_SPARSITY[stepper]

    linear = forms.as_linear(update)
    is_plain = linear and not (linear.totals or linear.average)
    if estimator.decay:
        return "lazy-decay" if is_plain and pays("lazy-decay") else "sweep"
    if is_plain:
        return "lazy"
    if linear:
        tracked: StepperName = "lazy-average" if linear.average else "lazy-norms"
        one_row = setup.batch_size == 1 and not estimator.has_mean
        one_row &= not (linear.average and update.reads_line)
        if one_row and pays(tracked) and not (linear.reads_start and setup.problem.start.any()):
            return tracked
    if pays("resting") and _idle_coordinates_rest(setup, update, estimator):
        return "resting"
    proximal = forms.as_proximal(update)
    if proximal and pays("proximal") and idle.contracts(proximal, setup):
        return "proximal"
    if pays("affine") and setup.problem.d > _WIDE_COLUMNS:
        affine = forms.as_affine(update)
        if affine and idle.settles(affine, setup):
            return "affine"
    return "sweep"


def _idle_coordinates_rest(setup: Setup, update: Update, estimator: Estimator) -> bool:
    if estimator.has_mean:
        rests = forms.is_memoryless(update) and not setup.refresh and _estimates_its_mean(setup)
    else:
        rests = not (setup.problem.l2 or estimator.anchors) and forms.rests_without_gradient(update)
    return rests and _rests_at_the_start(setup, update)


def _estimates_its_mean(setup: Setup) -> bool:
    """Whether the estimate is the running mean after the step, as in SAG and dual methods."""
    estimator = cast(Estimator, setup.recipe.estimator)
    inputs = {name: variable(name) for name in estimator.parameters} | {"loss": setup.problem.loss}
    with suppress(PluginError):  # tracing the kernel reports any real mistake
        terms = checked_call(
            estimator, settings_for(estimator, options_of(setup), variable), inputs
        )
        return terms.gradient is terms.mean
    return False


def _rests_at_the_start(setup: Setup, update: Update) -> bool:
    """The algebra takes 0/x for 0, which is wrong if x starts at 0. So try the first step."""
    start = setup.problem.start
    first = first_values(setup) | {"w": start, "start": start}
    if update.reads_line or any(np.size(each) not in (1, start.size) for each in first.values()):
        return False
    given = {name: np.reshape(value, (-1, 1)) for name, value in first.items()}
    given |= dict.fromkeys(("estimate", "steps_squared"), np.zeros(1))
    given |= dict.fromkeys(("t", "seen", "batch_loss", "noise"), np.ones(1))
    new = idle.numbers(list(update.vectors.values()), [setup], **given)
    return all(
        np.all(value == given[name]) for name, value in zip(update.vectors, new, strict=True)
    )
