"""Settings of compiled methods that run side by side on one stream of samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stochopt_bench.engine.clock import clock
from stochopt_bench.engine.compiled_run import CompiledRun
from stochopt_bench.engine.linear import mixing
from stochopt_bench.engine.linear.idle import IdleTable
from stochopt_bench.engine.linear.layout import BLOCK, data_arguments, padded
from stochopt_bench.engine.linear.plan import LinearPlan, sparsity
from stochopt_bench.engine.linear.steps import step_kernel
from stochopt_bench.engine.stream import Seed
from stochopt_bench.plugins.setups import Setup


def _lengths(setup: Setup) -> dict[str, int]:
    """What the shapes of a kernel's state and scratch are written in."""
    problem = setup.problem
    # All coordinates catch up after each window of steps, which should be a small part of its work.
    window = int(np.clip(8 * sparsity(setup), 2**8, 2**16))
    return {
        "padded": padded(problem.d),
        "rows": problem.X.shape[0],
        "batch_room": setup.batch_size + BLOCK,
        "idle_counts": window + 1,
    }


def pack_bytes(setups: Sequence[Setup], lanes: int, alone: bool, checkpoints: int) -> int:
    """The memory that such a pack takes, with a line search's snapshots at so many checkpoints."""
    kernel = step_kernel(LinearPlan.of_pack(setups, lanes, alone))
    lengths = _lengths(setups[0]) | {"checkpoint_count": checkpoints}
    snapshots = [name for name in kernel.arrays if name.startswith("snapshot ")]
    return kernel.working_bytes(lengths) + kernel.bytes_of(snapshots, lengths)


class Pack(CompiledRun):
    """The `Run` of a compiled method on a linear model. `start_run` says what it takes."""

    def __init__(
        self,
        setups: Sequence[Setup],
        seed: Seed,
        lanes: int = 1,
        alone: bool = True,
        interrupt: np.ndarray | None = None,
    ) -> None:
        first, problem = setups[0], setups[0].linear_problem
        self.problem, self.plan = problem, LinearPlan.of_pack(setups, lanes, alone)
        self.layout = self.plan.layout
        kernel = step_kernel(self.plan)
        super().__init__(setups, seed, kernel, _lengths(first), clock().of_thread, interrupt)
        self.call.update(data_arguments(problem, problem.X, problem.y))
        self.call["sample_weight"] = problem.sample_weight
        if first.recipe.sampler and first.recipe.sampler.row_weights:
            self.call["row_weights"] = first.recipe.sampler.row_weights(first)
        if "row_norms2" in self.call:
            self.call["row_norms2"] = problem.row_norms2
        in_lanes = list(setups) + [first] * (lanes - len(setups))  # spare lanes repeat the first
        self.initialise(in_lanes)
        self.call["method_numbers"] = mixing.method_numbers(in_lanes)
        form = self.plan.closed_form
        self._idle = IdleTable(form, in_lanes, self.arrays["idle table"]) if form else None

    @property
    def awaits_full_pass(self) -> bool:
        """The estimator's mean does not yet belong to its anchor or table."""
        if self.plan.refresh == "after":
            return self.steps == self.call["anchored_at"]
        return bool(self.plan.refresh) and self.steps == 0

    @property
    def output(self) -> np.ndarray:
        """The reported points of all lanes, as they lie in memory."""
        return self.arrays[f"vector {self.plan.output_vector}"]

    @property
    def state_bytes(self) -> int:
        """Those of the first lane."""
        return self.state_bytes_of(0)

    def state_bytes_of(self, lane: int) -> int:
        """What a setting keeps between steps beyond its iterate, leaving out single numbers."""
        problem, setup = self.problem, self.setups[lane]
        rows = setup.batch_size if self.plan.estimator.uses("previous_slope") else 0
        lengths = {"padded": problem.shape[0], "rows": problem.n}
        left_out = {"vector w"}
        if self.plan.other_methods and not mixing.keeps_table(setup):
            left_out |= {"table stored", "vector mean"}  # those serve other lanes
        for name, array in self.call.kernel.arrays.items():
            if array.role == "state" and name not in left_out:
                rows += lengths.get(str(array.shape[0]), 0)
        return 8 * rows * problem.classes

    def state(self) -> dict[str, np.ndarray]:
        """Copies of the first lane's query point, its rule's state and its estimator's memory."""
        found = {}
        for name, array in self.arrays.items():
            kind, own_name = name.split()[0], name.split()[-1]
            if kind == "table":
                table = array[..., 0].reshape(-1, *self.problem.shape[1:]).copy()
                found["table" if own_name == "stored" else own_name] = table
            elif kind == "vector" and name not in ("vector sampled", "vector start", "vector line"):
                found[own_name] = self.layout.read(array, self.problem, 0)
            elif kind == "state":
                found[own_name] = np.array(array[0])
        return found

    def point(self, lane: int = 0) -> np.ndarray:
        """A copy of the point that a lane reports, in the problem's shape."""
        return self.layout.read(self.output, self.problem, lane)

    def read(self, vector: str, lane: int = 0) -> np.ndarray:
        """A copy of a vector, such as "w", "mean" or "state m", in the problem's shape."""
        return self.layout.read(self.arrays[f"vector {vector}"], self.problem, lane)

    def write(self, vector: str, values: Any, lane: int | slice = slice(None)) -> None:
        """Set a vector, in every lane unless one is given."""
        self.layout.write(self.arrays[f"vector {vector}"], self.problem, lane, values)

    def next_stretch(self) -> None:
        """On an expectation, also the rows that were drawn for those batches."""
        super().next_stretch()
        if self.stream and self.stream.drawn_rows:
            self.call.update(data_arguments(self.problem, *self.stream.drawn_rows))

    def limit_steps(self, done: int, limit: int) -> None:
        """No further than the idle table reaches."""
        self.call.update(self._idle.arguments(done, limit) if self._idle else {"step_limit": limit})

    def lay_out_noise(self, drawn: np.ndarray) -> np.ndarray:
        """As a vector with one lane, for each step."""
        problem = self.problem
        drawn = drawn.reshape(len(drawn), -1, problem.classes)
        laid_out = np.zeros((len(drawn), padded(problem.d), problem.classes))
        laid_out[:, : problem.d] = drawn[:, : problem.d]
        laid_out[:, -1] = drawn[:, -1]  # the intercept's place, which is not read if there is none
        return laid_out
