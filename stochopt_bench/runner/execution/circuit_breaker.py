"""Gives up on a method that only ever crashes or hangs, so that its cells do not each wait."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.recipe import Recipe
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.runner.execution.process_pool import DIED
from stochopt_bench.runner.execution.tasks import Task

FEWEST_DEATHS = 4


class CircuitBreaker:
    """Trips once every setting of a method has died, several runs in all, and none has ended."""

    def __init__(self, survivors: Iterable[Recipe] = ()) -> None:
        self.survivors = set(survivors)
        self._spared: dict[Recipe, set[Setup]] = defaultdict(set)  # settings that have not died
        self._deaths: Counter[Recipe] = Counter()
        self._errors: dict[Recipe, str] = {}

    def expect(self, tasks: Sequence[Task]) -> None:
        """Learn which settings are still to be tried."""
        for cell in (cell for task in tasks for cell in task.cells):
            self._spared[cell.setup.recipe].add(cell.setup)

    def note(self, task: Task, outcomes: Sequence[Outcome]) -> None:
        """Learn how a task ended."""
        if outcomes[0].stop_reason == DIED:
            for recipe in task.recipes:
                self._errors.setdefault(recipe, outcomes[0].error)
                self._deaths[recipe] += 1
                self._spared[recipe] -= {cell.setup for cell in task.cells}
        elif outcomes[0].status != "failed":
            self.survivors.update(task.recipes)

    def refusal(self, task: Task) -> list[Outcome] | None:
        """The task's outcomes if all its methods have been given up, and otherwise None."""
        if not all(map(self._is_given_up, task.recipes)):
            return None
        first = self._errors[task.recipes[0]]
        error = f"not started, since every earlier run failed. The first: {first}"
        return [Outcome.failure(error, "not started")] * len(task.cells)

    def _is_given_up(self, recipe: Recipe) -> bool:
        has_hope = recipe in self.survivors or self._spared[recipe]
        return not has_hope and self._deaths[recipe] >= FEWEST_DEATHS
