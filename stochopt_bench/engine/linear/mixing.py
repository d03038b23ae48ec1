"""Lets methods that differ only in their estimator, as SGD, SAG and SAGA do, share a pack.

They read the same rows and take the same kind of step. So the kernel works out every estimator's
terms in all lanes, and each lane keeps those of its own. A lane with no table adds zeros to a mean
of zeros, which leaves its bits as they are in a pack of its own method.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from stochopt_bench.engine.update import options_of
from stochopt_bench.lanes import Value, where
from stochopt_bench.plugins.methods import SAMPLERS
from stochopt_bench.plugins.parts import Terms
from stochopt_bench.plugins.sampling import Sampler
from stochopt_bench.plugins.setups import Setup

SETTINGS = {"estimator", "table", "sampler"}  # in which methods that mix may differ


def has_plain_estimator(setup: Setup) -> bool:
    """Whether each step reads its rows at w alone, and keeps at most the usual table and mean."""
    estimator = setup.recipe.estimator
    if estimator is None or setup.refresh or estimator.decay or estimator.state:
        return False
    has_options = not options_of(setup).keys().isdisjoint(estimator.hyperparameters)
    return estimator.is_simple and estimator.points == {"slope": "w"} and not has_options


def takes_a_reserved_name(setup: Setup) -> bool:
    """Whether a part has its own hyperparameter named like one in `SETTINGS`."""
    return any(SETTINGS & part.hyperparameters.keys() for part in setup.recipe.parts_and_sampler)


def rest_of_method(setup: Setup) -> Hashable:
    """What methods that mix have in common."""
    recipe = setup.recipe
    parts = recipe.method.core, recipe.schedule, _sampler(setup)
    return (*parts, recipe.modifiers, recipe.problem, recipe.budget, recipe.value_cost)


def _sampler(setup: Setup) -> Sampler | None:
    """Batches of one distinct row are drawn exactly as those with replacement are."""
    if setup.batch_size == 1 and setup.recipe.sampler is SAMPLERS.built_ins["distinct"]:
        return SAMPLERS.built_ins["replacement"]
    return setup.recipe.sampler


def one_of_each_method(setups: Sequence[Setup]) -> list[Setup]:
    """In a fixed order, in which the first keeps a table if any does."""
    by_identity = {setup.recipe.identity: setup for setup in reversed(setups)}
    return sorted(by_identity.values(), key=lambda s: (not keeps_table(s), s.recipe.identity))


def method_numbers(setups: Sequence[Setup]) -> list[int]:
    """Each setup's place in that order."""
    identities = [each.recipe.identity for each in one_of_each_method(setups)]
    return [identities.index(setup.recipe.identity) for setup in setups]


def keeps_table(setup: Setup) -> bool:
    """Whether its estimator has a number for each row."""
    return bool(setup.recipe.estimator and setup.recipe.estimator.tables)


def own_terms(numbers: Value, terms: Sequence[Terms]) -> Terms:
    """Each lane's terms, given all the estimators' and each lane's entry of `method_numbers`."""

    def chosen(values: Sequence[Any]) -> Any:
        if all(value is None for value in values):
            return None
        first, *others = (0.0 if value is None else value for value in values)
        for number, value in enumerate(others, 1):
            first = where(numbers == number, value, first)
        return first

    return Terms(
        gradient=chosen([each.gradient for each in terms]),
        mean=chosen([each.mean for each in terms]),
        stored=chosen([each.stored for each in terms]),
    )
