"""Each method against its problem's reference, seed by seed. docs/statistics.md has the rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from stochopt_bench.analysis import inference, tuning_error
from stochopt_bench.analysis.leads import (
    NO_MARGIN,
    Lead,
    Margin,
    RunComparer,
    RunScores,
    difference,
    ratio,
)
from stochopt_bench.analysis.records import MethodResult, ProblemResult
from stochopt_bench.analysis.runs import Runs
from stochopt_bench.analysis.tuning_error import LEAST_MARGIN

EQUIVALENCE = 0.1  # decades: methods whose ratio surely lies within this are equivalent
_HAIR = math.log10(1.01)  # a ratio that no one would call a win
_COLUMNS = [
    *("problem", "optimizer", "reference", "reference_by", "metric", "pairs", "wins", "losses"),
    *("test", "p_value", "p_holm", "family", "effect", "verdict", "low", "high", "interval"),
    *("equivalent", "margin"),
]


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two methods on their common seeds: `winner` is ahead on the whole, if either is."""

    comparer: RunComparer
    winner: MethodResult
    loser: MethodResult

    @property
    def exact(self) -> bool:
        """Whether both are deterministic, so that there is no noise to test against."""
        return self.winner.deterministic and self.loser.deterministic

    def against(self, runs: Runs) -> tuple[RunScores, RunScores]:
        """The winner's results and those of one of the loser's settings, pair by pair."""
        any_deterministic = self.winner.deterministic or self.loser.deterministic
        ours, theirs = inference.paired(self.winner.final.seeds, runs.seeds, any_deterministic)
        scores = self.comparer.scores
        return scores(self.winner.final).take(ours), scores(runs).take(theirs)

    @cached_property
    def sides(self) -> tuple[RunScores, RunScores]:
        """The reported results of the winner and of the loser."""
        return self.against(self.loser.final)

    @cached_property
    def lead(self) -> Lead:
        """The winner's lead, with no margin."""
        return self.comparer.lead(*self.sides)

    @cached_property
    def by_cost(self) -> bool:
        """Whether the effect is a ratio of costs."""
        finals = self.winner.final, self.loser.final
        return self.comparer.by_cost or all(map(self.comparer.problem.at_floor, finals))

    @property
    def by_ratio(self) -> bool:
        """Whether the effect is in decades."""
        return self.by_cost or self.comparer.problem.measure.by_ratio

    @cached_property
    def margin(self) -> Margin:
        """The lead that a win must exceed."""
        if self.loser.tuned:
            return tuning_error.margin(self.comparer, self.loser)
        if not self.exact:
            return NO_MARGIN
        if self.comparer.problem.measure.by_ratio:
            return Margin(LEAST_MARGIN, LEAST_MARGIN)
        return Margin(1e-9 * abs(self.sides[0].score[0]), LEAST_MARGIN)

    @cached_property
    def p_chosen(self) -> float:
        """The p-value of a win by the margin over the loser's reported setting."""
        lead = self.comparer.lead(*self.sides, self.margin)
        if self.exact:
            return 0.0 if lead.ahead else 1.0
        return lead.p_value

    @cached_property
    def p_value(self) -> float:
        """That p-value if the win also holds against the loser's neighbours, and otherwise 1."""
        if not self.loser.tuned or self.loser.on_edge or self.p_chosen > inference.ALPHA:
            return self.p_chosen
        lead = self.comparer.lead
        if tuning_error.neighbours_have_run(self.loser):
            neighbours = self.loser.in_phase("neighbour")
            leads = [lead(*self.against(runs), self.margin.halved()) for runs in neighbours]
        elif not self.loser.in_phase("tune"):
            return 1.0
        else:
            best = tuning_error.best_tuning_run(self.comparer, self.loser)
            ours = self.sides[0]
            leads = [lead(ours, best.take(np.zeros(len(ours.score), int)), self.margin)]
        return self.p_chosen if all(each.clearly_ahead for each in leads) else 1.0

    @property
    def lacks_neighbours(self) -> bool:
        """Whether the win could be shown only by running the loser's neighbours."""
        return self.p_value > self.p_chosen and not tuning_error.neighbours_have_run(self.loser)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The loser's metric less the winner's in each pair, or nothing if most pairs miss."""
        ours, theirs = self.sides
        if self.by_cost:
            sizes, worse = difference(theirs.cost, ours.cost), np.minimum(ours.cost, theirs.cost)
        else:
            sizes = self.comparer.score_lead(ours, theirs)
            worse = np.minimum(ours.score, theirs.score)
        return sizes if 2 * np.isinf(worse).sum() < len(sizes) else sizes[:0]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each size can be, given the spacing of the checkpoints."""
        if not self.by_cost or not len(self.sizes):
            return self.sizes, self.sizes
        ours, theirs = self.sides
        return difference(theirs.earliest, ours.cost), difference(theirs.cost, ours.earliest)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the winner's lead, widened by the spacing of the checkpoints."""
        least, most = self.bounds
        if self.exact and len(least):
            return float(least[0]), float(most[0])
        if least is most:
            return inference.interval(least)
        return inference.interval(least)[0], inference.interval(most)[1]


@dataclass(frozen=True, eq=False)
class MethodComparison:
    """One method against the reference. docs/statistics.md describes the fields."""

    method: MethodResult
    reference: MethodResult
    reference_by: str
    pairing: Pairing
    family: int
    p_holm: float = math.nan

    @property
    def pairs(self) -> int:
        """The seeds that the two have in common."""
        return len(self.pairing.lead.sizes)

    @property
    def crashed(self) -> bool:
        """Whether either failed on a reported seed."""
        return bool(self.method.failed or self.reference.failed)

    @property
    def tested(self) -> bool:
        """Whether it has a p-value."""
        enough = self.pairs >= inference.seeds_needed(self.family)
        return enough and not self.pairing.exact and not self.crashed

    @cached_property
    def verdict(self) -> str:
        """The method's standing against the reference."""
        pairing, loser = self.pairing, self.pairing.loser
        if self.crashed:
            return "runs failed"
        if not pairing.exact and not self.tested:
            return "too few seeds"
        if pairing.p_chosen > inference.ALPHA or self.by_a_hair:
            return "tie"
        if (pairing.p_value if pairing.exact else self.p_holm) > inference.ALPHA:
            return "unconfirmed" if pairing.lacks_neighbours else "tie"
        if loser.on_edge:
            return "on edge"
        arrived = pairing.by_cost and math.isfinite(inference.median(pairing.sides[1].cost))
        if loser.stopped and not arrived:
            return "stopped early"
        return "worse" if loser is self.method else "better"

    @property
    def by_a_hair(self) -> bool:
        """Runs that all stall can differ by under 1% on every seed."""
        pairing = self.pairing
        by_value = pairing.by_ratio and not pairing.by_cost and pairing.lead.on_one_scale
        return by_value and bool(np.abs(pairing.lead.sizes).max() < _HAIR)

    @property
    def equivalent(self) -> bool:
        """Whether it is a tie in which the ratio surely lies within a factor of 1.26."""
        pairing = self.pairing
        if self.verdict != "tie" or not (pairing.by_ratio and pairing.lead.on_one_scale):
            return False
        return all(abs(bound) <= EQUIVALENCE for bound in pairing.interval)

    def row(self) -> dict[str, object]:
        """Its row of `results.comparisons`."""
        pairing, problem = self.pairing, self.pairing.comparer.problem
        side = 1 if pairing.loser is self.method else -1
        shown = self.tested and len(pairing.sizes)
        low, high = sorted(map(self._effect, pairing.interval)) if shown else (math.nan, math.nan)
        kind = "bootstrap" if inference.uses_mean(pairing.bounds[0]) else "order statistics"
        test = "permutation" if pairing.lead.on_one_scale else "sign"
        margin = pairing.margin.cost if pairing.by_cost else pairing.margin.score
        return {
            "problem": problem.name,
            "optimizer": self.method.label,
            "reference": self.reference.label,
            "reference_by": self.reference_by,
            "metric": pairing.comparer.cost_name if pairing.by_cost else problem.measure.name,
            "pairs": self.pairs,
            "wins": int((side * pairing.lead.sizes < 0).sum()),
            "losses": int((side * pairing.lead.sizes > 0).sum()),
            "test": "exact" if pairing.exact else test,
            "p_value": pairing.p_value if self.tested else math.nan,
            "p_holm": self.p_holm,
            "family": self.family,
            "effect": self._effect(inference.centre(pairing.sizes)),
            "verdict": self.verdict,
            "low": low,
            "high": high,
            "interval": kind if shown else "",
            "equivalent": self.equivalent,
            "margin": ratio(margin) if pairing.by_ratio else margin,
        }

    def _effect(self, lead: float) -> float:
        """The winner's lead as the method's value over the reference's, or less it."""
        behind = lead if self.pairing.loser is self.method else -lead
        if self.pairing.by_ratio:
            return ratio(behind)
        return self.pairing.comparer.problem.measure.sign * behind + 0.0


def compare(problems: Sequence[ProblemResult]) -> dict[str, list[MethodComparison]]:
    """Each problem's comparisons, best method first. Holm's correction spans all the problems."""
    family = sum(map(_family_size, problems))
    found = {problem.name: _comparisons(problem, family) for problem in problems}
    tested = [each for own in found.values() for each in own if each.tested]
    adjusted = inference.holm(np.array([each.pairing.p_value for each in tested]), family)
    p_holm = dict(zip(tested, adjusted.tolist(), strict=True))
    return {
        name: [replace(each, p_holm=p_holm.get(each, math.nan)) for each in own]
        for name, own in found.items()
    }


def has_unconfirmed_loss(problem: ProblemResult, label: str) -> bool:
    """Whether a method lacks its neighbours against any other, not only against the reference."""
    comparer = RunComparer(problem)
    pairings = (
        Pairing(comparer, rival, method)
        for method, rival in permutations(problem.ranks, 2)
        if method.label == label
    )
    return any(each.lead.ahead and each.lacks_neighbours for each in pairings)


def frame(comparisons: Sequence[MethodComparison]) -> pd.DataFrame:
    """`results.comparisons`."""
    return pd.DataFrame([each.row() for each in comparisons], columns=_COLUMNS)


def _first_in_tuning(problem: ProblemResult) -> MethodResult | None:
    tuned = [method for method in problem.ranks if method.tuning_rank]
    return min(tuned, key=lambda method: method.tuning_rank or 0, default=None)


def _family_size(problem: ProblemResult) -> int:
    """Methods without a result yet count too. Those tuned in different folders have no order."""
    methods, first = [each for each in problem.methods if each.applies], _first_in_tuning(problem)
    methods.sort(key=lambda method: (method is not first, method.deterministic))
    ordered = [m for m in methods if m.tuning_rank or (m.tuned and not m.seeds)]
    return inference.family_size(
        tuned=[method.deterministic for method in ordered],
        untuned=[method.deterministic for method in methods if method not in ordered],
    )


def _comparisons(problem: ProblemResult, family: int) -> list[MethodComparison]:
    if not problem.ranks:
        return []
    leader, first = next(iter(problem.ranks)), _first_in_tuning(problem)
    # Tuning says nothing about a method that it never ran, so such a leader is the reference.
    reference = first if first and leader.tuning_rank else leader
    reference_by, comparer = "tuning" if reference is first else "rank", RunComparer(problem)
    comparisons = []
    for method in problem.ranks:
        if method is not reference:
            pairing = Pairing(comparer, method, reference)
            if not pairing.lead.ahead:
                pairing = Pairing(comparer, reference, method)
            comparisons.append(MethodComparison(method, reference, reference_by, pairing, family))
    return comparisons
