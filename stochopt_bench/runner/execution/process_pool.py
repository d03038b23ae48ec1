"""Worker processes for users' Python code, which may crash, hang or hold the interpreter lock.

Each is the only worker of its own loky executor, since one death breaks a whole executor.
"""

import atexit
import os
import re
import signal
import sys
import tempfile
import threading
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stochopt_bench.data.digest import of_arrays
from stochopt_bench.errors import InputError
from stochopt_bench.outcome import Outcome
from stochopt_bench.runner.execution import orphan_cleanup, shared_arrays, worker_process
from stochopt_bench.runner.execution.serialization import SerializedTask
from stochopt_bench.user_code import is_user_file

DIED = "died"  # the stop reason of a run that crashed or timed out

_IDLE_SECONDS = 60  # a worker takes about a second to start, so it waits for the next suite
_POLL_SECONDS = 0.05
_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"),
)
# Sums and sets then come in the same order in every worker.
_ENVIRONMENT = dict.fromkeys(_THREAD_LIMITS, "1") | {"PYTHONHASHSEED": "0"}

_importing = threading.Lock()  # two threads that import joblib at once may each see half of it

# loky replaces a worker that has idled or grown, which loses no task.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=r"joblib\..*")


class ProcessPool:
    """Starts as many workers as there are threads that call `run` at once, and reuses them."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._idle: list[Executor] = []
        self._users = 0
        self._folder: Path | None = None

    def run(
        self, task: SerializedTask, timeout: float | None, interrupt: np.ndarray
    ) -> list[Outcome]:
        """Run a task in a worker, which is killed if `interrupt` is set meanwhile."""
        with self.in_use():
            files = {digest: self._file(digest, array) for digest, array in task.arrays.items()}
            request = worker_process.Request(
                task._replace(arrays=files),
                timeout,
                traceback_file=self._temporary(f"{uuid.uuid4().hex}.txt"),
                working_folder=Path.cwd(),
                search_path=sys.path,
                environment=os.environ | _ENVIRONMENT,
            )
            while idle := self._take_idle():
                outcomes = self._run_on(idle, request, interrupt)
                was_dead = outcomes[0].stop_reason == DIED and not request.traceback_file.exists()
                if interrupt[0] or not was_dead:  # one that was killed while idle fails no cell
                    return outcomes
            return self._run_on(self._new_executor(), request, interrupt)

    def _run_on(
        self, executor: Executor, request: worker_process.Request, interrupt: np.ndarray
    ) -> list[Outcome]:
        cause = "it was interrupted"
        try:
            future = executor.submit(worker_process.run, request)
            while not interrupt[0]:
                if wait([future], _POLL_SECONDS).done:
                    outcomes = future.result()
                    with self._lock:
                        self._idle.append(executor)
                    return outcomes
        except BrokenExecutor as error:
            cause = _cause_of_death(error, request)
        _kill(executor)
        return [Outcome.failure(cause, DIED)] * request.task.cell_count

    def mapped(self, array: np.ndarray) -> np.ndarray:
        """The array as the workers will map it, so that this process needs no copy of its own."""
        return np.asarray(np.load(self._file(of_arrays(array), array), mmap_mode="r"))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps the files of mapped data until the last user has left."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1

    def delete_data_if_unused(self) -> None:
        """Free the disk space of the mapped data."""
        with self._lock:
            if self._folder and not self._users:
                for file in self._folder.glob("*.npy"):
                    with suppress(OSError):
                        file.unlink()

    def end_idle_workers(self) -> None:
        """Free the workers' memory now."""
        with self._lock:
            idle, self._idle = self._idle, []
        for executor in idle:
            _kill(executor)

    def _take_idle(self) -> Executor | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _new_executor(self) -> Executor:
        with _importing:
            from joblib.externals import loky  # slow to import, and compiled methods need none

        return loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_SECONDS,
            initializer=orphan_cleanup.register_worker,
            initargs=(self._temporary(),),
            env=_ENVIRONMENT,
        )

    def _temporary(self, name: str = "") -> Path:
        with self._lock, _explaining_lack_of_room():
            self._folder = self._folder or orphan_cleanup.watched_folder()
            self._folder.mkdir(mode=0o700, exist_ok=True)  # the system may have swept it away
            return self._folder / name

    def _file(self, digest: str, array: np.ndarray) -> Path:
        with self._lock, _explaining_lack_of_room():
            return shared_arrays.saved(array, self._temporary(f"{digest}.npy"))


def process_pool() -> ProcessPool:
    """This process's pool. A fork gets its own."""
    return _pool_of(os.getpid())


@cache
def _pool_of(pid: int) -> ProcessPool:
    pool = ProcessPool()
    # loky prints an error for an executor that outlives the interpreter's modules.
    atexit.register(pool.end_idle_workers)
    return pool


def _kill(executor: Any) -> None:
    executor.shutdown(kill_workers=True)


@contextmanager
def _explaining_lack_of_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot share the data with worker processes in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Set TMPDIR to a folder with more room."
        ) from error


def _cause_of_death(error: Exception, request: worker_process.Request) -> str:
    """From the traceback that the worker left, and the exit code in loky's message."""
    file = request.traceback_file
    traceback = file.read_text(errors="replace") if file.exists() else ""
    frames = re.findall(r'File "(.*)", line (\d+)', traceback)
    places = (f"{path}, line {line}: " for path, line in frames if is_user_file(path))
    place = next(places, "")
    if traceback.startswith("Timeout"):
        seconds = f"{request.timeout:g} seconds"
        return f"{place}it timed out: it was still running after timeout = {seconds}"
    found = re.search(r"exit codes.*\((-?\d+)\)", str(error))
    if not found:
        return f"{place}its process crashed"
    if (code := int(found[1])) >= 0:
        return f"{place}its process crashed, with exit status {code}"
    hint = ", as when memory runs out" if code == -9 else ""
    return f"{place}its process crashed, by signal {-code} ({signal.strsignal(-code)}){hint}"
