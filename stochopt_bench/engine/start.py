"""The one function that starts a run."""

from collections.abc import Sequence

import numpy as np

from stochopt_bench.engine.general.run import ModelRun
from stochopt_bench.engine.generator import GeneratorRun
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.linear.searching_pack import SearchingPack
from stochopt_bench.engine.run import Run
from stochopt_bench.engine.stream import Seed
from stochopt_bench.engine.update import update_of
from stochopt_bench.plugins.setups import Setup


def start_run(
    setups: Sequence[Setup],
    seed: Seed,
    lanes: int = 1,
    alone: bool = True,
    interrupt: np.ndarray | None = None,
) -> Run:
    """A run that has taken no step yet, on the engine that suits its method and problem.

    Args:
        setups: Settings that share a `pack_key`. Only on a linear model, and for compiled
            methods, can there be more than one.
        seed: Decides the rows, the coins and any noise.
        lanes: The width of the pack, at least the number of setups.
        alone: Whether a single lane may be vectorised along its coordinates instead.
        interrupt: A flag from `interrupt_flag`, with which another thread stops the run.
    """
    if setups[0].recipe.compiled and setups[0].problem.is_linear:
        lanes_differ_in_cost = not alone and update_of(setups[0]).trials is not None
        kind = SearchingPack if lanes_differ_in_cost else Pack
        return kind(setups, seed, lanes, alone, interrupt)
    (setup,) = setups
    if setup.recipe.compiled:
        return ModelRun(setup.for_seed(seed), seed, interrupt)
    return GeneratorRun(setup.for_seed(seed), seed)
