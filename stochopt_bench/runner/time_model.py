"""How long tasks will take, from the times of others: pilots in a dry run, or finished ones."""

import math
import statistics
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stochopt_bench.plugins.recipe import Recipe
from stochopt_bench.runner.cells import Cell
from stochopt_bench.runner.execution.tasks import Task
from stochopt_bench.runner.packs import group
from stochopt_bench.runner.tuner import TIMED_SEEDS, MethodTuner

_REMEMBERED = 64  # times of each kind
_ROW_OVERHEAD = 16  # what a row costs besides its entries, in entries
_LANE_COST = 0.1  # of each further lane, relative to a run alone


class Kind(NamedTuple):
    """Tasks of one kind take the same time for the same budget."""

    recipes: tuple[Recipe, ...]
    batch_size: int
    lanes: int

    @classmethod
    def of(cls, task: Task) -> "Kind":
        """The kind of a task."""
        return cls(task.recipes, task.cells[0].setup.batch_size, task.lanes)


class Workload:
    """Tasks that are still to run, as a count and an example of each kind."""

    def __init__(self, tasks: Iterable[Task] = ()) -> None:
        self.examples: dict[Kind, Task] = {}
        self.counts: dict[Kind, float] = defaultdict(float)
        for task in tasks:
            self.add(task)

    def add(self, task: Task, count: float = 1) -> None:
        """Add `count` tasks like this one or, if it is negative, remove them."""
        self.examples.setdefault(kind := Kind.of(task), task)
        self.counts[kind] += count

    def add_later_rounds(self, tuners: Iterable[MethodTuner], room: int) -> None:
        """Add what the tuners are expected to ask for, beyond the cells that they have planned."""
        repeats = {cell: times for tuner in tuners for cell, times in _later_cells(tuner)}
        for task in group(repeats, room):
            self.add(task, max(repeats[cell] for cell in task.cells))

    def part_of(self, tuner: MethodTuner) -> "Workload":
        """One method's work. It has a share of each pack in which it mixes with others."""
        part, recipes = Workload(), {setup.recipe for setup in tuner.search.grid}
        for kind, task in self.examples.items():
            if own := sum(cell.setup.recipe in recipes for cell in task.cells):
                part.add(task, self.counts[kind] * own / len(task.cells))
        return part


def _later_cells(tuner: MethodTuner) -> Iterator[tuple[Cell, float]]:
    """Examples of the cells to come, and how many cells each stands for."""
    if tuner.chosen is not None or tuner.method.reason:
        return
    tuning, reported = tuner.cell_count
    if tuning > len(tuner.runs):
        examples = tuner.typical_cells(tuning=True)
        yield from ((cell, (tuning - len(tuner.runs)) / len(examples)) for cell in examples)
    examples = tuner.typical_cells(tuning=False)
    seeds = reported / len(examples)
    yield from ((cell, seeds) for cell in examples)
    if not (first := examples[0]).alone:  # the winner's timed runs come on top of the packs
        yield Cell(first.prepared, first.setup, "final", 0, alone=True), min(TIMED_SEEDS, seeds)


def _work(task: Task) -> float:
    """A guess at a task's time, up to a factor: the numbers that it reads."""
    prepared = task.cells[0].prepared
    X, shape = prepared.problem.dataset.X, prepared.problem.shape
    row = (X.size / X.shape[0] + _ROW_OVERHEAD) * math.prod(shape) / X.shape[1]
    return prepared.evaluation.checkpoints[-1] * row * (1 + _LANE_COST * (task.lanes - 1))


class TimeModel:
    """Learns each kind's seconds per unit of work. An unseen kind takes after the most similar."""

    def __init__(self) -> None:
        self._paces: dict[Kind, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def observe(self, task: Task, seconds: float) -> None:
        """Learn from a task, which may have had a shorter budget than the ones to come."""
        self._paces[Kind.of(task)].append(seconds / _work(task))

    def seconds(self, workload: Workload, jobs: int = 1) -> float:
        """The wall time of a workload on some workers, or NaN if nothing has been observed."""
        pace = self._pace_by_kind()
        total = longest = 0.0
        for kind, count in workload.counts.items():
            if count > 0:
                each = pace(kind) * _work(workload.examples[kind])
                total, longest = total + count * each, max(longest, min(count, 1) * each)
        return max(total / jobs, longest)

    def _pace_by_kind(self) -> Callable[[Kind], float]:
        similar: dict[object, list[float]] = defaultdict(list)
        for kind, paces in self._paces.items():
            for family in _families(kind):
                # The quicker half has no start-up or compilation in it.
                similar[family].append(statistics.median_low(paces))
        usual = {family: statistics.median(paces) for family, paces in similar.items()}
        return lambda kind: next((usual[f] for f in _families(kind) if f in usual), math.nan)


def _families(kind: Kind) -> tuple[object, ...]:
    """From the kind itself to all kinds."""
    first = kind.recipes[0]
    return kind, (kind.recipes, kind.batch_size), first, first.compiled, "any"
