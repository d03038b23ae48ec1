"""How much memory there is, how much work needs, and turns for tasks that do not fit together."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import psutil

from stochopt_bench.engine.general.run import run_bytes
from stochopt_bench.engine.linear.layout import padded
from stochopt_bench.engine.linear.objective import queue_lanes
from stochopt_bench.engine.linear.pack import pack_bytes
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.problems import Problem

PROCESS_BYTES = 200 * 2**20  # an interpreter with NumPy, SciPy and numba
_GENERATOR_VECTORS = 8  # a guess: what a NumPy method allocates is unknown until it runs
_NEEDS: WeakKeyDictionary[Setup, dict[tuple[int, bool, int], int]] = WeakKeyDictionary()


def available() -> int:
    """What this process may still take: within a container's or a batch job's limit, if any."""
    return min([psutil.virtual_memory().available, *_group_allowances()])


def _group_allowances(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    with suppress(OSError):
        own = Path(membership.read_text().rpartition("::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError, KeyError):  # no limit reads "max"
                used = dict(map(str.split, (root / group / "memory.stat").read_text().splitlines()))
                yield int((root / group / "memory.max").read_text()) - int(used["anon"])


def needed(
    setup: Setup,
    lanes: int = 1,
    alone: bool = True,
    checkpoints: int = 0,
    others: Sequence[Setup] = (),
) -> int:
    """The bytes that a task allocates, beyond the data.

    Checkpoints matter only to a pack. So do the `others` in it, which add no bytes but decide which
    kernel is traced to count them.
    """
    known = _NEEDS.setdefault(setup, {})  # every seed asks again
    if (key := (lanes, alone, checkpoints)) not in known:
        known[key] = _bytes_of([setup, *others], lanes, alone, checkpoints)
    return known[key]


def _bytes_of(setups: list[Setup], lanes: int, alone: bool, checkpoints: int) -> int:
    setup, problem = setups[0], setups[0].problem
    if not isinstance(problem, Problem):
        own = run_bytes(setup) if setup.recipe.compiled else 0
        return own + _GENERATOR_VECTORS * problem.start.nbytes + PROCESS_BYTES
    vector = 8 * padded(problem.d) * problem.classes
    queue = 2 * vector * queue_lanes(problem, lanes)  # points to evaluate, and their gradients
    if setup.recipe.compiled:
        batches = 32 * setup.batch_size if setup.recipe.sampler else 0  # row numbers, drawn ahead
        return queue + batches + pack_bytes(setups, lanes, alone, checkpoints)
    return queue + _GENERATOR_VECTORS * vector + 32 * problem.n * problem.classes + PROCESS_BYTES


def in_words(size: float) -> str:
    """A number of bytes, such as "1.5 GB"."""
    for unit in ("kB", "MB", "GB"):
        if (size := size / 1000) < 999.5:
            return f"{size:.3g} {unit}"
    return f"{size / 1000:,.1f} TB"


class Allowance:
    """Memory that threads take turns to use."""

    def __init__(self, total: int) -> None:
        self._total, self._taken = total, 0
        self._changed = threading.Condition()

    @contextmanager
    def taking(self, size: int) -> Iterator[None]:
        """Waits until `size` bytes are free, or nothing else is running."""
        with self._changed:
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= self._total)
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()
