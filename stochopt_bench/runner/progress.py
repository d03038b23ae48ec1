"""Shows how far a suite has got: a bar on a terminal, and a few plain lines in a log."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from stochopt_bench.problems.linear.reference import watched_by
from stochopt_bench.runner.execution.tasks import Task
from stochopt_bench.runner.execution.workers import Finished, Workers
from stochopt_bench.runner.time_model import TimeModel, Workload
from stochopt_bench.runner.tuner import MethodTuner

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far{postfix}"
_REDRAW = 0.2  # seconds
_FIRST_LINE, _LONGEST_SILENCE = 10.0, 600.0  # seconds; each silence in a log is twice the last
_NOTICEABLE, _LONGEST_SOLVE_SILENCE = 3.0, 30.0  # seconds


def in_words(seconds: float) -> str:
    """A duration, such as "2.5 h"."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            decimals = 1 if seconds < 10 * size else 0
            return f"{seconds / size:,.{decimals}f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


@contextmanager
def following_solve(name: str, shown: bool = True) -> Iterator[None]:
    """Say how a reference solve is getting on, if it takes long enough for the user to wonder."""
    started, due, steps = time.monotonic(), _NOTICEABLE, 0

    def note(remaining: float) -> None:
        nonlocal due, steps
        elapsed, steps = time.monotonic() - started, steps + 1
        if not shown or elapsed < due:
            return
        if due == _NOTICEABLE:
            print(
                f"{name}: finding the optimum. To do without it, set `certify = false` "
                "(--no-certify) and tune for a metric such as gradient_norm2.",
                file=sys.stderr,
            )
        print(
            f"{name}: after {in_words(elapsed)}, step {steps} of the solve gains about "
            f"{remaining:.0e}; it ends at rounding error",
            file=sys.stderr,
            flush=True,
        )
        due = elapsed + min(elapsed, _LONGEST_SOLVE_SILENCE)

    with watched_by(note):
        yield


class Progress:
    """Follows the rounds of one suite. It prints nothing unless `shown`."""

    def __init__(
        self, name: str, tuners: Sequence[MethodTuner], workers: Workers, shown: bool
    ) -> None:
        self._name, self._tuners, self._workers, self._shown = name, tuners, workers, shown
        self._cells_run = self._cells_reused = 0
        self._model, self._left = TimeModel(), Workload()
        self._knows_later_rounds = False
        self._started = time.monotonic()
        self._bar = None
        if shown and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=1, desc=name, bar_format=_BAR, leave=False)
        self._due = _REDRAW if self._bar else _FIRST_LINE

    def note_reused(self, cells: int) -> None:
        """Count cells that were found in the store."""
        self._cells_reused += cells

    def start_round(self, tasks: Sequence[Task]) -> None:
        """These tasks are about to run."""
        self._left, self._knows_later_rounds = Workload(tasks), False

    def note(self, finished: Finished) -> None:
        """One of the round's tasks has ended."""
        self._cells_run += len(finished.task.cells)
        self._model.observe(finished.task, finished.seconds)
        self._left.add(finished.task, -1)

    def seconds_left(self) -> float:
        """NaN until a task has ended."""
        if not self._knows_later_rounds:  # worked out only now, as most rounds end unseen
            self._knows_later_rounds = True
            self._left.add_later_rounds(self._tuners, self._workers.share())
        return self._model.seconds(self._left, self._workers.jobs)

    def refresh(self) -> None:
        """Redraw the bar or write a line, if one is due."""
        elapsed = time.monotonic() - self._started
        if not self._shown or elapsed < self._due:
            return
        left, share, outlook = self.seconds_left(), 0.0, ""
        if not math.isnan(left):
            share, outlook = elapsed / (elapsed + left), f"about {in_words(left)} to go"
        if self._bar:
            self._due, self._bar.n = elapsed + _REDRAW, share
            self._bar.set_postfix_str(outlook)
        else:
            self._due = elapsed + min(elapsed, _LONGEST_SILENCE)
            self._say(f"{share:.0%} after {in_words(elapsed)}", outlook)

    def close(self) -> None:
        """Remove the bar, and say what was done."""
        if self._bar:
            self._bar.close()
        if self._shown:
            took = in_words(time.monotonic() - self._started)
            self._say(
                f"{self._cells_run:,} cell(s) run in {took}", f"{self._cells_reused:,} reused"
            )

    def _say(self, *parts: str) -> None:
        print(f"{self._name}: {', '.join(filter(None, parts))}", file=sys.stderr, flush=True)
