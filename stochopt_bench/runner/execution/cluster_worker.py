"""What a Dask worker does with a task, once it has checked that its code is the same as ours."""

import multiprocessing
import platform
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import distributed
import numpy as np
from threadpoolctl import ThreadpoolController

from stochopt_bench.engine.compiled_run import interrupt_flag
from stochopt_bench.errors import InputError
from stochopt_bench.outcome import Outcome
from stochopt_bench.runner.cells import package_hash
from stochopt_bench.runner.execution.process_pool import process_pool
from stochopt_bench.runner.execution.serialization import SerializedTask, TaskLoader

_PACKAGES = ("stochopt_bench", "numpy", "scipy", "numba", "joblib", "cloudpickle", "distributed")
_FOLDERS = ("runner", "engine", "lanes", "metrics", "optimizers", "plugins", "problems")
_SOURCE = package_hash(*(f"{folder}/**/*.py" for folder in _FOLDERS))
_POLL_SECONDS = 0.2


def versions() -> dict[str, str]:
    """What must be equal on every worker, for its code to mean the same."""
    found = {name: import_module(name).__version__ for name in _PACKAGES}
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python} | found | {"stochopt_bench source": _SOURCE[:12]}


def refuse_mismatch(where: str, theirs: Any, ours: dict[str, str]) -> None:
    """`theirs` is what `versions` returned or raised on the other machine."""
    if theirs == ours:
        return
    if isinstance(theirs, Exception):
        details = f"it cannot import this version of stochopt-bench ({theirs})"
    else:
        details = "; ".join(
            f"{name} is {theirs.get(name)} there and {version} here"
            for name, version in ours.items()
            if theirs.get(name) != version
        )
    raise InputError(
        f"Version mismatch on the Dask {where}: {details}. Install the same versions on every "
        "machine, and restart the cluster."
    )


@dataclass(frozen=True)
class Assignment:
    """A task, without the code and data that the worker holds already."""

    task: SerializedTask
    versions: dict[str, str]
    timeout: float | None


class SentArray:
    """An array that is aligned once, as it reaches a worker.

    Dask leaves numbers at any address. NumPy would then copy them for every product, and sum them
    in another order than on this machine.
    """

    def __init__(self, array: np.ndarray) -> None:
        self.array = np.require(array, requirements=["ALIGNED", "ENSUREARRAY"])

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return SentArray, (self.array,)

    def __sizeof__(self) -> int:
        return self.array.nbytes  # from which Dask knows how full a worker is


def run_assignment(
    assignment: Assignment, problem: bytes, recipes: bytes, *arrays: SentArray
) -> tuple[list[Outcome], float]:
    """The outcomes and the seconds that they took. It stops once nobody wants them any more."""
    worker = distributed.get_worker()
    key = worker.get_current_task()
    refuse_mismatch(f"worker {worker.address}", versions(), assignment.versions)  # if it is new
    held = dict(zip(assignment.task.arrays, (each.array for each in arrays), strict=True))
    task = assignment.task._replace(arrays=held, problem=problem, recipes=recipes)
    interrupt, started = interrupt_flag(), time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(_run, task, assignment.timeout, interrupt)
        while not wait([running], timeout=_POLL_SECONDS).done:
            state = getattr(worker.state.tasks.get(key), "state", "cancelled")
            if state == "cancelled" or worker.status.name.startswith("clos"):
                interrupt[0] = 1
    if interrupt[0]:
        delete_data()
        raise CancelledError
    return running.result(), time.perf_counter() - started


def delete_data() -> None:
    """Remove the files through which this worker shared a suite's data with its processes."""
    process_pool().delete_data_if_unused()


def _run(task: SerializedTask, timeout: float | None, interrupt: np.ndarray) -> list[Outcome]:
    if task.needs_process:
        # Python lets no daemon start processes, lest they be orphaned. Ours are cleaned up.
        multiprocessing.current_process().daemon = False
        return process_pool().run(task, timeout, interrupt)
    _libraries().limit(limits=1)  # not undone, since the worker's other threads rely on it too
    with TaskLoader().loaded(task) as (loaded, _):
        return loaded.run(interrupt)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
