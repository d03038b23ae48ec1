"""What a process of the pool does: one task at a time, each as if it were the first."""

import gc
import importlib
import os
import random
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stochopt_bench.console import escape_unprintable
from stochopt_bench.outcome import Outcome
from stochopt_bench.plugins.diagnostics import explain
from stochopt_bench.runner.execution.serialization import SerializedTask, TaskLoader
from stochopt_bench.runner.execution.tasks import Task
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
    from stochopt_bench.runner.execution import watchdog  # the main process needs no numba

    def run_once() -> list[Outcome]:
        with _loaded(request) as task, watchdog.watched(request.timeout, request.traceback_file):
            return task.run()

    _set_up()
    try:
        _adopt_surroundings(request)
        with watchdog.compilations() as compiled:
            outcomes = run_once()
        if compiled and "seconds" in outcomes[0].series:
            outcomes = run_once()  # since a helper was compiled on the clock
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


@contextmanager
def _loaded(request: Request) -> Iterator[Task]:
    with _LOADER.loaded(request.task) as (task, modules), _with_users_modules(modules):
        seed = zlib.crc32(repr(task.cells[0].seed).encode())
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002  (for a method that uses the global generator)
        with np.errstate(**np.geterr()):
            yield task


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
