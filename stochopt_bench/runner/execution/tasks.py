"""The unit of work that a worker takes: one cell, or a pack of them."""

from dataclasses import dataclass, replace

import numpy as np

from stochopt_bench.engine.record import record
from stochopt_bench.engine.start import start_run
from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.diagnostics import explain
from stochopt_bench.plugins.recipe import Recipe
from stochopt_bench.runner.cells import Cell
from stochopt_bench.runner.execution import memory
from stochopt_bench.runner.provenance import machine


@dataclass(frozen=True)
class Task:
    """Cells that run together.

    Attributes:
        cells: Settings on one seed, of one method or of several that mix.
        lanes: The width of their pack.
        alone: Whether this is one cell outside any pack.
    """

    cells: list[Cell]
    lanes: int = 1
    alone: bool = True

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        """What its cells run."""
        return tuple(dict.fromkeys(cell.setup.recipe for cell in self.cells))

    @property
    def bytes(self) -> int:
        """The memory that it takes, beyond the data."""
        first = self.cells[0]
        checkpoints = len(first.prepared.evaluation.checkpoints)
        others = [cell.setup for cell in self.cells[1:]]
        return memory.needed(first.setup, self.lanes, self.alone, checkpoints, others)

    def run(self, interrupt: np.ndarray | None = None) -> list[Outcome]:
        """One outcome for each cell. Another thread may set `interrupt` to stop it."""
        try:
            outcomes = self._record(interrupt)
        except Exception as error:  # such as in a first value that a plugin computes
            if len(self.recipes) > 1:
                return self._run_each_method(interrupt)
            outcomes = [Outcome.failure(explain(error))] * len(self.cells)
        return [replace(outcome, machine=machine()) for outcome in outcomes]

    def _run_each_method(self, interrupt: np.ndarray | None) -> list[Outcome]:
        """In packs of their own, so that an error fails only the method that has it."""
        outcomes: dict[Cell, Outcome] = {}
        for recipe in self.recipes:
            own = [cell for cell in self.cells if cell.setup.recipe is recipe]
            outcomes |= zip(own, replace(self, cells=own).run(interrupt), strict=True)
        return [outcomes[cell] for cell in self.cells]

    def _record(self, interrupt: np.ndarray | None) -> list[Outcome]:
        first = self.cells[0]
        setups = [cell.setup for cell in self.cells]
        run = start_run(setups, first.seed, self.lanes, self.alone, interrupt)
        kept = [lane for lane, cell in enumerate(self.cells) if cell.keeps_weights]
        evaluation = first.prepared.evaluation
        return record(run, evaluation, first.metrics, first.timed, first.measures_variance, kept)
