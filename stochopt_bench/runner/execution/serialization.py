"""A task as bytes, for another process. Its data and code are serialized once for all tasks."""

import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stochopt_bench.data.digest import of_arrays
from stochopt_bench.plugins.recipe import Recipe
from stochopt_bench.problems import Problem
from stochopt_bench.runner.cells import PreparedProblem
from stochopt_bench.runner.execution import pickling
from stochopt_bench.runner.execution.shared_arrays import LARGE
from stochopt_bench.runner.execution.tasks import Task


class SerializedTask(NamedTuple):
    """Tasks with the same problem or recipes share the very same objects in those fields."""

    arrays: Mapping[str, Any]  # the problem's, by digest: each array, or the path of its file
    problem: bytes
    recipes: bytes
    task: bytes
    cell_count: int
    problem_holds_code: bool
    needs_process: bool


def needs_process(task: Task) -> bool:
    """Whether it runs Python at every step, which threads can neither share out nor survive."""
    first = task.cells[0]
    return not first.setup.recipe.compiled or first.prepared.problem.holds_python_code


class TaskSerializer:
    """Serializes the tasks of one suite, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._problems: dict[PreparedProblem, tuple[pickling.Pickled, dict[str, np.ndarray]]] = {}
        self._recipes: dict[tuple[Recipe, ...], pickling.Pickled] = {}

    def serialize(self, task: Task) -> SerializedTask:
        """The task, with the code that it runs and the data that it runs on."""
        prepared, recipes = task.cells[0].prepared, task.recipes
        tokens = {id(prepared): "prepared", id(prepared.problem): "problem"}

        def token(thing: Any) -> str | None:
            return tokens.get(id(thing))

        with self._lock:
            if prepared not in self._problems:
                self._problems[prepared] = _serialize_problem(prepared)
            if recipes not in self._recipes:
                _ = [each.identity for each in recipes]  # a copy of the code would not hash alike
                code = [[each.parts, each.sampler] for each in recipes]
                self._recipes[recipes] = pickling.dumps(recipes, code, token)
        tokens |= {id(recipe): f"recipe {number}" for number, recipe in enumerate(recipes)}
        (problem, arrays), methods = self._problems[prepared], self._recipes[recipes]
        imports = problem.imports_users_modules or methods.imports_users_modules
        return SerializedTask(
            arrays=arrays,
            problem=problem.content,
            recipes=methods.content,
            task=pickling.dumps(task, None, token).content,
            cell_count=len(task.cells),
            problem_holds_code=prepared.problem.holds_python_code,
            needs_process=needs_process(task) or imports,
        )


def _serialize_problem(prepared: PreparedProblem) -> tuple[pickling.Pickled, dict[str, np.ndarray]]:
    problem = prepared.problem
    if isinstance(problem, Problem):
        _ = problem.L, problem.L_max  # computed here, they are on no clock
    data = {id(array) for holder in (problem, problem.dataset) for array in arrays_of(holder)}
    arrays: dict[str, np.ndarray] = {}
    tokens: dict[int, tuple[tuple[str, int], np.ndarray]] = {}  # the array keeps its id its own

    def token(thing: Any) -> Hashable | None:
        if not isinstance(thing, np.ndarray) or not thing.size or thing.dtype.hasobject:
            return None
        if id(thing) not in data and thing.nbytes < LARGE:
            return None
        if id(thing) not in tokens:
            arrays[digest := of_arrays(thing)] = thing
            tokens[id(thing)] = (digest, len(tokens)), thing  # equal arrays stay distinct
        return tokens[id(thing)][0]

    return pickling.dumps(prepared, [problem, prepared.evaluation], token), arrays


def arrays_of(holder: object) -> Iterator[np.ndarray]:
    """The arrays among an object's attributes, and those of its sparse matrices."""
    for value in vars(holder).values():
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, sparse.csr_array):
            yield from (value.data, value.indices, value.indptr)


class TaskLoader:
    """Loads code afresh for each task, and keeps the last problem if it holds none."""

    def __init__(self) -> None:
        self._last: tuple[bytes, pickling.Unpickled] | None = None

    @contextmanager
    def loaded(self, serialized: SerializedTask) -> Iterator[tuple[Task, dict[str, Any]]]:
        """Yields the task, and the users' modules that its functions import when called."""
        if not self._last or self._last[0] != serialized.problem or serialized.problem_holds_code:
            self._last = serialized.problem, _load_problem(serialized)
        prepared = self._last[1]
        known = {"prepared": prepared.value, "problem": prepared.value.problem}
        recipes = pickling.loads(serialized.recipes, known.__getitem__)
        known |= {f"recipe {number}": recipe for number, recipe in enumerate(recipes.value)}
        task = pickling.loads(serialized.task, known.__getitem__).value
        with prepared.leaving_classes_clean(), recipes.leaving_classes_clean():
            yield task, prepared.modules | recipes.modules


def _load_problem(serialized: SerializedTask) -> pickling.Unpickled:
    @cache
    def array(token: tuple[str, int]) -> np.ndarray:
        source = serialized.arrays[token[0]]
        if not isinstance(source, Path):
            return source
        # A user's model may write to arrays of its own: those writes go to a private copy.
        return np.asarray(np.load(source, mmap_mode="c" if serialized.problem_holds_code else "r"))

    return pickling.loads(serialized.problem, array)
