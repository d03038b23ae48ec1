"""One optimizer on one problem: which cells it needs next, and which setting won."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.methods import METHODS
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.plugins.validity import caveats
from stochopt_bench.runner import packs
from stochopt_bench.runner.cells import Cell, PreparedProblem
from stochopt_bench.runner.scoring import Score, Scoring
from stochopt_bench.runner.search import Search, Trial
from stochopt_bench.runner.validated import ValidatedMethod
from stochopt_bench.store.manifest import MethodRecord, PlannedRun
from stochopt_bench.suite import Suite, described

TIMED_SEEDS = 3  # on these the chosen setting runs alone, since a pack's time is not one run's

Outcomes = Mapping[str, Outcome]


@dataclass(eq=False)
class MethodTuner:
    """Takes a method through its search, and then plans the runs that are reported.

    Attributes:
        settings: Every setting that has cells. A setting's number is its place here.
        runs: Every cell so far, with its setting's number.
        trials: The settings that have been scored, without those that crashed.
        leads: Whether tuning ranked it first on its problem. Until then, it is a guess.
        chosen: The number of the reported setting, once there is one.
        postponed: The neighbours that are run only if a verdict depends on them.
    """

    suite: Suite
    prepared: PreparedProblem
    scoring: Scoring
    method: ValidatedMethod
    settings: list[Setup] = field(default_factory=list)
    runs: list[tuple[int, Cell]] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    leads: bool = False
    chosen: int | None = None
    on_edge: bool = False
    postponed: list[int] = field(default_factory=list)

    @property
    def search(self) -> Search:
        """What proposes its settings."""
        return self.method.search

    @property
    def score(self) -> Score | None:
        """That of the best setting, once it has been tuned."""
        return self.search.best(self.trials).score if self.trials else None

    @property
    def cell_count(self) -> tuple[int, int]:
        """About how many tuning cells and other cells it will have."""
        if self.method.reason:
            return 0, 0
        reported = len(self.typical_cells(tuning=False)) * self._seeds("final")
        return self.search.most_trials * self._seeds("tune"), reported

    def typical_cells(self, tuning: bool) -> list[Cell]:
        """Cells like those that one seed has in one round, to estimate their time from."""
        first = self.search.grid[0]
        if tuning:
            setups = self.search.propose([])
            return [
                Cell(self.prepared, each, "tune", 1, not packs.can_pack(each)) for each in setups
            ]
        count = 2 if self.search.untuned(first) else 1
        all_fit = len(packs.cheap_to_pack([first] * (count + 2))) > count + 1
        alone = len(packs.cheap_to_pack([first] * count)) == 1
        if self.search.most_trials and all_fit:
            alone = False
            count += 2 if self._may_fill_its_pack(first) else 0
        return [Cell(self.prepared, first, "final", TIMED_SEEDS, alone) for _ in range(count)]

    def tuning_rounds(self, outcomes: Outcomes) -> Iterator[list[Cell]]:
        """Each round's cells must be in `outcomes` before the next round is asked for."""
        if self.method.reason or not self.search.most_trials:
            return
        tried: list[Trial] = []
        crashed: set[int] = set()
        while setups := self.search.propose(tried):
            cells = {
                number: self._plan("tune", number, packs.can_pack(self.settings[number]))
                for number in map(self._number, setups)
            }
            yield [cell for own in cells.values() for cell in own]
            for number, own in cells.items():
                finished = [outcomes[cell.key] for cell in own]
                tried.append(Trial(number, self.settings[number], self.scoring.score(finished)))
                if any(outcome.status == "failed" for outcome in finished):
                    crashed.add(number)
            if all(outcomes[cell.key].status == "failed" for _, cell in self.runs):
                return
            scores = self.scoring.levelled([trial.score for trial in tried])
            tried = [each._replace(score=new) for each, new in zip(tried, scores, strict=True)]
        self.trials = [trial for trial in tried if trial.number not in crashed]

    def reported_cells(self) -> list[Cell]:
        """Plans the runs on the reported seeds, once tuning is over."""
        if self.method.reason or (self.search.most_trials and not self.trials):
            return []
        if not self.search.most_trials:
            self.chosen = self._number(self.search.grid[0])
            return self._reported_cells(self.chosen, [])
        best = self.search.best(self.trials)
        self.chosen, self.on_edge = best.number, self.search.on_edge(best, self.trials)
        # No win is claimed over a setting on an edge, so it needs no neighbours.
        neighbours = [] if self.on_edge else self.search.neighbours(best, self.trials)
        return self._reported_cells(best.number, [each.number for each in neighbours])

    def postponed_cells(self) -> list[Cell]:
        """Plans the neighbours that were left out of the last round."""
        numbers, self.postponed = self.postponed, []
        assert self.chosen is not None
        packed = self._packed([*numbers, self.chosen])  # as they would have been beside it
        return [cell for each in numbers for cell in self._plan("neighbour", each, each in packed)]

    def _reported_cells(self, chosen: int, neighbours: list[int]) -> list[Cell]:
        """The chosen setting and its default, with the neighbours if their lanes are free."""
        phases = {chosen: "final"}
        if untuned := self.search.untuned(self.settings[chosen]):
            phases[self._number(untuned)] = "default"
        with_neighbours = self._packed([*phases, *neighbours])
        all_fit = all(number in with_neighbours for number in neighbours)
        # Which cells are packed must not depend on who leads, or a new rival would change them.
        packed = with_neighbours if all_fit else self._packed([*phases])
        if all_fit and self._may_fill_its_pack(self.settings[chosen]):
            phases |= dict.fromkeys(neighbours, "neighbour")
        else:
            self.postponed = neighbours
        return [
            cell
            for number, phase in phases.items()
            for cell in self._plan(phase, number, number in packed)
        ]

    def _packed(self, numbers: list[int]) -> list[int]:
        """Those of these settings that would share a pack with the first, if any would."""
        in_pack = packs.cheap_to_pack([self.settings[each] for each in numbers])
        return [each for each in numbers if self.settings[each] in in_pack and len(in_pack) > 1]

    def _may_fill_its_pack(self, setup: Setup) -> bool:
        """Lanes that are not spare go only to the leader's neighbours.

        Those are wanted even if no verdict here needs them: a merge may bring a better method.
        """
        return self.leads or packs.has_spare_lanes(setup)

    def _number(self, setup: Setup) -> int:
        self.settings.append(setup)
        return len(self.settings) - 1

    def _seeds(self, phase: str) -> int:
        if self.method.deterministic:
            return 1
        return self.suite.tuning_seeds if phase == "tune" else self.suite.seeds

    def _plan(self, phase: str, number: int, packed: bool) -> list[Cell]:
        cells = []
        for seed in range(self._seeds(phase)):
            alone = not packed or (phase == "final" and seed < TIMED_SEEDS)
            cells.append(Cell(self.prepared, self.settings[number], phase, seed, alone))
        self.runs += [(number, cell) for cell in cells]
        return cells

    def described(self, rank: int | None) -> MethodRecord:
        """Its entry in the manifest, given its rank among the tuned methods on its problem."""
        method, recipe = self.method, self.search.grid[0].recipe
        return MethodRecord(
            problem=self.prepared.name,
            optimizer=method.label,
            method=recipe.method.name,
            title=recipe.title,
            citation=recipe.citation,
            status="not applicable" if method.reason else "ok",
            reason=method.reason,
            deterministic=method.deterministic,
            note=caveats(self.search.grid),
            knob=self.search.knob,
            tunable=recipe.knob is not None,
            tuning=self.search.kind,
            setting=self.chosen,
            on_edge=self.on_edge,
            tuning_rank=rank,
            given=described(method.entry),
            settings=[_recorded_settings(each) for each in self.settings],
            runs=[
                PlannedRun(cell.phase, number, cell.replicate, cell.key)
                for number, cell in self.runs
            ],
        )


def _recorded_settings(setup: Setup) -> dict[str, Any]:
    """Its settings and batch size, unless a user's generator draws rows without saying how many."""
    if setup.recipe.full_batch or METHODS.is_built_in(setup.recipe.method):
        return {"batch_size": setup.batch_size} | setup.settings
    return setup.settings
