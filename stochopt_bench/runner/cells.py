"""A cell is one run. Its key covers all that decides its numbers, and no name, path or order."""

import hashlib
import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from stochopt_bench.engine.linear.estimates import has_measurable_error
from stochopt_bench.engine.recorder import EvaluationSpec
from stochopt_bench.engine.stream import Seed, seed_on
from stochopt_bench.plugins.fingerprint import fingerprint
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import FiniteSum
from stochopt_bench.store import Store
from stochopt_bench.store.manifest import ProblemRecord

_PACKAGE = Path(__file__).parents[1]


def key_of(*things: Any) -> str:
    """A hash of some values, by their `repr`."""
    return hashlib.sha256(repr(things).encode()).hexdigest()[:32]


@cache
def package_hash(*patterns: str) -> str:
    """A hash of the package's files that match some patterns."""
    paths = sorted(
        (path for pattern in patterns for path in _PACKAGE.glob(pattern)), key=Path.as_posix
    )
    sources = (path.read_bytes().replace(b"\r\n", b"\n") for path in paths)
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:32]


# Read on import, so that it describes the code in memory even if the files change later.
_ENGINE = package_hash(
    *("lanes/*.py", "engine/**/*.py", "metrics/*.py"),
    *("problems/*.py", "problems/linear/*.py", "problems/penalties/*.py", "problems/models/*.py"),
    *("plugins/parts.py", "plugins/recipe.py", "plugins/setups.py"),
    *("plugins/sampling.py", "plugins/modifiers.py"),
)


def problem_key(problem: FiniteSum) -> str:
    """A hash of the data and of all that defines the objective."""
    return key_of(problem.dataset.digest, fingerprint(problem.definition))


@dataclass(frozen=True, eq=False)
class PreparedProblem:
    """A problem, ready to be run on.

    Attributes:
        problem: Its data and objective.
        evaluation: What its runs are measured by.
        record: Its row in the results.
        tuning_metrics: What its tuning runs record besides the objective.
        keep_weights: Whether its final runs store their last iterate.
        base_seed: Each value gives other seeds, for tuning and for the reported runs.
    """

    problem: FiniteSum
    evaluation: EvaluationSpec
    record: ProblemRecord
    tuning_metrics: tuple[str, ...] = ()
    keep_weights: bool = False
    base_seed: int = 0

    @property
    def name(self) -> str:
        """Its name in the results."""
        return self.record.problem

    @cached_property
    def key(self) -> str:
        """The part of a cell's key that is the same for all the methods."""
        certified = not math.isnan(self.evaluation.f_star)  # which moves the divergence threshold
        return key_of(problem_key(self.problem), self.evaluation.checkpoints, certified, _ENGINE)


@dataclass(frozen=True, eq=False)
class Cell:
    """One setting on one seed.

    Attributes:
        phase: "tune", "final", "default" or "neighbour". Tuning has seeds of its own.
        replicate: The seed's number.
        alone: Whether it runs outside any pack. A pack sums in another order, so the plan decides
            this, and a cell stays a pack's even if it is the only one left to run.
    """

    prepared: PreparedProblem
    setup: Setup
    phase: str
    replicate: int
    alone: bool

    @property
    def tuning(self) -> bool:
        """Whether it belongs to the search."""
        return self.phase == "tune"

    @property
    def timed(self) -> bool:
        """Whether it records seconds."""
        return self.alone and not self.tuning

    @property
    def seed(self) -> Seed:
        """The same for every method, so that runs pair up."""
        family = 2 * self.prepared.base_seed + int(self.tuning)
        return seed_on(self.prepared.problem, family, self.replicate)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of what it records besides the objective."""
        prepared = self.prepared
        return prepared.tuning_metrics if self.tuning else tuple(prepared.evaluation.metrics)

    @property
    def measures_variance(self) -> bool:
        """Only the first reported run does, since each measurement takes several passes."""
        return self.phase == "final" and self.replicate == 0 and has_measurable_error(self.setup)

    @property
    def keeps_weights(self) -> bool:
        """Whether its last iterate is stored."""
        return self.prepared.keep_weights and self.phase == "final"

    def is_in(self, store: Store) -> bool:
        """Whether it need not be run."""
        return store.holds(self.key, self.keeps_weights)

    @cached_property
    def key(self) -> str:
        """Its name in the store."""
        settings = sorted(self.setup.settings.items())
        target = self.prepared.evaluation.f_star if "stop_gap" in self.setup.given else None
        metrics = sorted((name, self.prepared.evaluation.identities[name]) for name in self.metrics)
        how = (
            self.setup.recipe.value_cost,
            self.alone,
            self.measures_variance,
            self.keeps_weights,
            metrics,
        )
        return key_of(
            self.prepared.key, self.setup.recipe.identity, settings, self.seed, target, how
        )
