"""Which runs share a pack: several settings, side by side on one seed's samples."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from stochopt_bench.engine.linear.layout import BLOCK, most_lanes
from stochopt_bench.engine.linear.mixing import keeps_table
from stochopt_bench.engine.linear.plan import LinearPlan, can_mix, gains_from_lanes, pack_key
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.runner.cells import Cell
from stochopt_bench.runner.execution.tasks import Task

# A run that is alone vectorises along dense rows. On longer ones, two such runs cost less
# than a pack of four, unless the pack takes its steps in blocks.
_LONG_DENSE_ROW = 100
_CACHED_WEIGHTS = 2**13  # of each of four lanes; beyond that, a step's time grows with the lanes


def can_pack(setup: Setup) -> bool:
    """Whether a whole grid of such settings is quicker in packs than one by one."""
    return setup.recipe.compiled and setup.problem.is_linear and gains_from_lanes(setup)


def cheap_to_pack(setups: list[Setup]) -> list[Setup]:
    """The first setting, and as many of the next ones as can join its pack at little cost."""
    first = setups[0]
    if not can_pack(first):
        return [first]
    if _is_quick_alone(first) and not LinearPlan.of(first, lanes=2, alone=False).takes_blocks:
        return [first]
    alike = [each for each in setups if pack_key(each) == pack_key(first)]
    return alike[: most_lanes(first.linear_problem)]


def has_spare_lanes(setup: Setup) -> bool:
    """Whether more lanes in its pack are nearly free, and of no use to other methods."""
    if not can_pack(setup) or can_mix(setup) or _is_quick_alone(setup):
        return False
    return setup.problem.start.size <= _CACHED_WEIGHTS


def _is_quick_alone(setup: Setup) -> bool:
    """Whether its rows are long enough for a single run to fill the registers."""
    problem = setup.linear_problem
    return (
        isinstance(problem.X, np.ndarray) and problem.d > _LONG_DENSE_ROW and problem.classes == 1
    )


def group(cells: Iterable[Cell], room: int) -> list[Task]:
    """Cells that share their samples go in packs, each within `room` bytes if it can.

    Tasks come seed by seed, so every setting of every method is tried, and timed, early on.
    """
    tasks, packable = [], defaultdict(list)
    key_of = cache(pack_key)  # each setting comes once for every seed
    for cell in cells:
        if cell.alone:
            tasks.append(Task([cell]))
        else:
            packable[cell.prepared, cell.seed, key_of(cell.setup)].append(cell)
    for alike in packable.values():
        alike.sort(key=lambda cell: not keeps_table(cell.setup))  # so few packs need a table
        setup = alike[0].setup
        widest = min(most_lanes(setup.linear_problem), _power_of_two(len(alike)))
        while widest > 1 and Task(alike[:widest], widest, alone=False).bytes > room:
            widest //= 2
        while alike:
            lanes = _lanes_for(len(alike), widest)
            tasks.append(Task(alike[:lanes], lanes, alone=False))
            del alike[:lanes]
    return sorted(tasks, key=lambda task: task.cells[0].replicate)


def _lanes_for(cells: int, widest: int) -> int:
    """Empty lanes are free only within one register, so 12 cells take 8 lanes and then 4."""
    lanes = min(widest, _power_of_two(cells))
    return lanes // 2 if lanes > BLOCK and cells <= 0.75 * lanes else lanes


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
