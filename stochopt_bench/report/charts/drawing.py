"""Has the report's charts drawn, by a second process where one has been started.

Loading matplotlib's PDF writer and painting with it take half of a short report, and both hold the
interpreter. A second process loads it while the first runs the suite, and paints while the first
makes the tables. The files are the same either way.
"""

import gc
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stochopt_bench.report.charts.model import Order

Images = list[dict[str, bytes]]  # each order's files, by format

_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def in_second_process(jobs: int | None = None) -> Iterator[None]:
    """A new process draws the first report in this block, if a second core may be used."""
    import joblib

    if jobs == 1 or joblib.cpu_count() == 1:
        yield
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    _waiting.append(process)
    try:
        yield
    finally:
        _waiting.clear()
        process.kill()
        process.communicate()


def start(orders: Sequence["Order"], jobs: int | None) -> Callable[[], Images]:
    """Begin to draw. The function that is returned waits for the files."""
    process: Any = _waiting.pop() if _waiting else None
    if process:
        with suppress(OSError):
            process.stdin.write(pickle.dumps((orders, jobs)))
            process.stdin.flush()

    def finish() -> Images:
        if process:
            # If it has failed, drawing here gives the files or shows the cause.
            with suppress(EOFError, pickle.UnpicklingError):
                images, cautions = pickle.load(process.stdout)
                for caution in cautions:
                    warnings.warn(caution, stacklevel=1)
                return images
        from stochopt_bench.report.charts.export import export

        return export(orders, jobs)

    return finish


def _serve() -> None:
    """Draw one report. If the first process ends before it asks, its pipe closes and ends this."""
    gc.disable()
    from stochopt_bench.report.charts.export import export
    from stochopt_bench.report.charts.model import Chart, Order, Panel
    from stochopt_bench.report.charts.scale import Scale

    axis = Scale("", 0, 1)
    export([Order(Chart([Panel("", axis, axis)]), ["pdf"])])  # loads the font and what embeds it
    gc.freeze()
    gc.enable()
    with warnings.catch_warnings(record=True) as cautions:  # such as of a character without a font
        images = export(*pickle.load(sys.stdin.buffer))
    pickle.dump((images, [each.message for each in cautions]), sys.stdout.buffer)
    sys.stdout.flush()


if __name__ == "__main__":
    _serve()
