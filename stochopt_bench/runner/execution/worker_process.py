"""What a process of the pool does: one task at a time, each as if it were the first."""

import faulthandler
import gc
import importlib
import os
import random
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numba.core import event

from stochopt_bench.console import escape_unprintable
from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.diagnostics import explain
from stochopt_bench.runner.execution.serialization import SerializedTask, TaskLoader
from stochopt_bench.user_code import is_user_module


class Request(NamedTuple):
    """A task, and the surroundings in which the main process would have run it."""

    task: SerializedTask
    timeout: float | None
    traceback_file: Path  # says where the worker was if it dies
    working_folder: Path
    search_path: list[str]
    environment: Mapping[str, str]


@cache
def _set_up() -> None:
    """Once for each process."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(OSError):  # a program without a console has neither
        os.dup2(2, 1)  # what a method prints is not a result
    escape_unprintable()
    sys.dont_write_bytecode = True  # which could hide a quick edit of a user's module
    gc.freeze()  # so that no collection, on the clock or at exit, walks the imports


_LOADER = TaskLoader()


def run(request: Request) -> list[Outcome]:
    """The outcome of each of the task's cells, whatever its code raises."""
    _set_up()
    try:
        _adopt_surroundings(request)
        with event.install_recorder("numba:compile") as compilations:
            outcomes = _run_once(request)
        if compilations.buffer and "seconds" in outcomes[0].series:
            outcomes = _run_once(request)  # since a helper was compiled on the clock
    except BaseException as error:
        outcomes = [Outcome.failure(explain(error))] * request.task.cell_count
    print(end="", flush=True)
    return outcomes


def _adopt_surroundings(request: Request) -> None:
    os.chdir(request.working_folder)
    if sys.path != request.search_path:
        sys.path[:] = request.search_path
        importlib.invalidate_caches()
    if os.environ != request.environment:
        os.environ.clear()
        os.environ.update(request.environment)


def _run_once(request: Request) -> list[Outcome]:
    with _LOADER.loaded(request.task) as (task, modules), _with_users_modules(modules):
        seed = zlib.crc32(repr(task.cells[0].seed).encode())
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002  (for a method that uses the global generator)
        with _watched(request), np.errstate(**np.geterr()):
            return task.run()


@contextmanager
def _with_users_modules(sent: Mapping[str, Any]) -> Iterator[None]:
    """Lets a task import the modules that came with it. Neither they nor any that it reads stay."""
    before = dict(sys.modules)
    sys.modules.update(sent)
    try:
        yield
    finally:
        read = list(filter(_is_users_source, sys.modules.keys() - before.keys()))
        for name in {*sent, *read}:
            sys.modules.pop(name, None)
        sys.modules.update({name: before[name] for name in sent.keys() & before.keys()})


def _is_users_source(name: str) -> bool:
    """Unlike machine code, a Python file can be imported a second time."""
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
    return file.endswith(".py") and is_user_module(name)


@contextmanager
def _watched(request: Request) -> Iterator[None]:
    with request.traceback_file.open("w") as file:
        faulthandler.enable(file, all_threads=False)
        timer = _Timeout(request.timeout, file)
        try:
            with (
                event.install_listener("numba:compiler_lock", timer),
                event.install_listener("numba:llvm_lock", timer),  # which our kernels take too
            ):
                timer.resume()
                yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()
    request.traceback_file.unlink()


class _Timeout(event.Listener):
    """Ends the process when the time is up. Its clock stops while code is compiled.

    It needs no interpreter lock, so it also ends a method that is stuck in compiled code.
    """

    def __init__(self, seconds: float | None, file: TextIO) -> None:
        self._left, self._file = seconds, file
        self._depth = 0  # of compilations within compilations
        self._since = 0.0

    def resume(self) -> None:
        self._since = time.monotonic()
        if self._left is not None:
            left = min(max(self._left, 1e-3), 1e8)
            faulthandler.dump_traceback_later(left, exit=True, file=self._file)

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1 and self._left is not None:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.monotonic() - self._since

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.resume()
