"""Refuses a part whose signature or decorator could only fail later, or mislead."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from stochopt_bench.errors import unknown
from stochopt_bench.plugins.code_inspection import clock_reading, outside_randomness
from stochopt_bench.plugins.diagnostics import PluginError, at_definition, located, tracing
from stochopt_bench.plugins.hyperparameters import REQUIRED
from stochopt_bench.plugins.methods import Method
from stochopt_bench.plugins.modifiers import MODIFIERS
from stochopt_bench.plugins.parts import Estimator, Generator, Part, Refresh, Rule
from stochopt_bench.plugins.recipe import PARTS, Recipe
from stochopt_bench.plugins.sampling import Sampler
from stochopt_bench.plugins.setups import STOPS
from stochopt_bench.user_code import is_built_in_file

# Hyperparameters that a suite may give to a method although no part's signature has them.
_GENERAL = ("step", "batch_size", "sampler", "radius", "table", "period", "probability")


def _refuse(part: Part, reason: object) -> NoReturn:
    raise PluginError(at_definition(part.function, str(reason)))


def _is_built_in(part: Part) -> bool:
    return is_built_in_file(inspect.getfile(part.function))


def _to_blame(parts: Sequence[Part]) -> Part:
    """The first that is a user's, or else the first."""
    return next((part for part in parts if not _is_built_in(part)), parts[0])


def check_arguments(
    function: Callable[..., Any], given: Collection[str], known: Collection[str]
) -> None:
    """Refuse a keyword that a decorator does not take."""
    for key in given:
        if key not in known:
            raise PluginError(at_definition(function, str(unknown("argument", key, known))))


def check_part(part: Part) -> None:
    """Refuse a function whose signature does not fit its kind of part."""
    yields = inspect.isgeneratorfunction(inspect.unwrap(part.function))
    if isinstance(part, Generator) and not yields:
        _refuse(part, f"{part.name} never yields. In place of `return`, `yield w` after each step")
    if isinstance(part, Sampler) and not yields:
        _refuse(part, f"{part.name} never yields. It must `yield` row numbers, in a loop")
    if yields and not isinstance(part, Generator | Sampler):
        _refuse(
            part, f"{part.name} must return its result. Only an @sb.optimizer or @sb.sampler yields"
        )
    for name, parameter in part.parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            _refuse(part, f"{part.name} is called by keyword, so `{parameter}` can receive nothing")
        supplied = name in part.inputs and not (name == "step" and isinstance(part, Rule))
        if supplied and parameter.default is not REQUIRED:
            _refuse(
                part,
                f"`{name}` is an input, so its default would be ignored. Drop the default or, if "
                "it is meant as a hyperparameter, rename it",
            )
        if not isinstance(part, Generator | Sampler):
            _check_default(part, name, parameter.default)
    _check_state(part)
    if isinstance(part, Rule):
        _check_rule(part)
    if isinstance(part, Estimator):
        _check_estimator(part)


def _check_default(part: Part, name: str, default: Any) -> None:
    if isinstance(default, dict | set):
        _refuse(
            part,
            f"`{name}` cannot carry anything from step to step, as compiled code is traced only "
            'once. Make each thing a parameter, name it as in state=["m"], and return it',
        )
    if isinstance(default, list | np.ndarray):
        _refuse(
            part,
            f"the default of `{name}` must be one value. Give each number a parameter of its own, "
            "as in beta1=0.9, beta2=0.999. To try several values, list them in the suite",
        )


def _check_state(part: Part) -> None:
    for name, first in part.state.items():
        if name in part.inputs:
            _refuse(part, f"`{name}` is an input, so a state needs another name")
        if not part.uses(name):
            _refuse(part, f"the state {name!r} is not one of the parameters of {part.name}")
        if not (callable(first) or isinstance(first, int | float)):
            _refuse(
                part, f"the first value of {name!r} must be a number or a function of the setup"
            )
    listed = [name for name in part.parameters if name in part.state]
    if listed != list(part.state):  # which order the returned values are in would be a guess
        _refuse(part, f"list `state` in the order of the parameters, {listed}, and return it so")


def _check_rule(rule: Rule) -> None:
    for key in ("output", "anchor_at"):
        if getattr(rule, key) not in ("w", *rule.state):
            _refuse(rule, unknown(key, getattr(rule, key), ["w", *rule.state]))


def _check_estimator(estimator: Estimator) -> None:
    for part in [estimator, *estimator.helpers]:
        if any(first != 0 for first in part.state.values()):
            _refuse(part, "`tables` and `means` are lists of names, and each starts at 0")
    for name, period in estimator.anchors.items():
        if name in ("anchor", "previous") or not (callable(period) or _is_positive(period)):
            _refuse(estimator, 'anchors need new names and periods in passes, as in {"far": 4}')
    refresh = estimator.refresh
    if refresh is None:
        if estimator.uses("anchor_slope"):
            _refuse(estimator, 'an anchor needs a refresh, such as sb.Refresh("before", period=1)')
    elif not isinstance(refresh, Refresh):
        _refuse(estimator, 'refresh must be like sb.Refresh("before", period=1)')
    elif refresh.timing not in (timings := ("before", "instead", "after")):
        _refuse(estimator, unknown("timing", refresh.timing, timings))


def _is_positive(number: Any) -> bool:
    return isinstance(number, int | float) and 0 < number < np.inf


def check_method(method: Method) -> None:
    """Refuse defaults, a knob or a span that fit none of its parts."""
    helpers = method.estimator.helpers if method.estimator else []
    sampler = method.defaults.get("sampler") if isinstance(method.defaults, Mapping) else None
    candidates = (method.core, method.estimator, *helpers, method.schedule, sampler)
    parts = [part for part in candidates if part]
    own = _to_blame(parts)
    known = {*_GENERAL, *MODIFIERS, *method.hyperparameters}
    known.update(name for part in parts for name in part.hyperparameters)
    if not isinstance(method.defaults, Mapping):
        _refuse(own, 'defaults must be a dict, such as {"step": 0.1}')
    for name in (*method.defaults, *filter(None, [method.knob])):
        if name not in known:
            _refuse(own, unknown("hyperparameter", name, known))
    for span in filter(None, [method.span, getattr(own, "span", None)]):
        if not (isinstance(span, Sequence) and len(span) == 2 and 0 < span[0] < span[1]):
            _refuse(own, "span is the range to tune over in multiples of the default: (0.01, 100)")


def _check_loss_is_stateless(recipe: Recipe) -> None:
    if loss := getattr(recipe.problem, "loss", None):
        y = np.eye(2) if loss.task == "multiclass" else np.ones((1, 1))
        for function in (loss.value, loss.slope):
            with tracing(function), np.errstate(all="ignore"):
                function(y / 2, y)


def _check_name_is_free(recipe: Recipe, part: Part, name: str) -> None:
    if name in (*PARTS, *STOPS, "force"):
        _refuse(part, f"a suite uses the key `{name}` itself, so rename that hyperparameter")
    estimator = recipe.estimator
    is_taken = name in recipe.structural and name != "batch_size"  # which a part may read
    if is_taken and estimator and part not in (estimator, *estimator.helpers):
        _refuse(part, f"{estimator.name} has a `{name}` too, so rename that of {part.name}")


def check_recipe(recipe: Recipe, given: Collection[str]) -> None:
    """What shows only once the parts are together, and their module has run to its end."""
    _check_loss_is_stateless(recipe)
    owners: dict[str, Part] = {}
    for part in recipe.parts_and_sampler:
        for name in part.hyperparameters:
            if recipe.hyperparameters[name].default is REQUIRED and name not in given:
                nearest = str(unknown("input", name, part.inputs)).rstrip(".")
                _refuse(
                    part, f"{nearest}. A hyperparameter needs a default, or a value in the suite"
                )
            _check_name_is_free(recipe, part, name)
            other = owners.setdefault(name, part)
            if other.name != part.name:  # an estimator and its helpers have one name
                _refuse(
                    _to_blame([part, other]),
                    f"{other.name} and {part.name} both have a hyperparameter `{name}`. Rename one",
                )
        if not _is_built_in(part) and (place := outside_randomness(part.function)):
            remedy = (
                "Take `rng` as a parameter and draw from that"
                if isinstance(part, Generator | Sampler)
                else "Compiled code would draw only once, so take the input `noise`"
            )
            reason = f"this randomness ignores the run's seed, so runs cannot repeat. {remedy}"
            raise PluginError(located(*place, reason))
        is_traced = recipe.compiled and not isinstance(part, Sampler)
        if is_traced and not _is_built_in(part) and (place := clock_reading(part.function)):
            reason = "compiled code would read this clock only once. Count steps with the input `t`"
            raise PluginError(located(*place, reason))
