"""What can be told about a function from its code, without running it."""

import dis
import random
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from stochopt_bench.user_code import is_user_file

_SOURCES_OF_CHANCE = (np.random.Generator, np.random.RandomState, random.Random)
_CLOCKS = (time.time, time.monotonic, time.perf_counter, time.process_time, time.thread_time)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """Some code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


class Names(NamedTuple):
    """What some code mentions."""

    globals: set[str]
    attributes: set[str]
    imports: list[tuple[str, int, tuple[str, ...]]]  # the module, its leading dots, its members


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """The globals, attributes and modules that a function's code names."""
    found = Names(set(), set(), [])
    for each in nested_codes(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"):
                found.globals.add(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                found.attributes.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                dots, members = steps[at - 2].argval, steps[at - 1].argval
                found.imports.append((step.argval, dots, members or ()))
    return found


def _outer_names(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return function.__globals__ | {name: cell.cell_contents for name, cell in cells}


def _mentions(code: CodeType, outer: dict[str, Any]) -> Iterator[tuple[Any, int, bool]]:
    """Each outside object that is named, its line, and whether it is called without arguments."""
    thing, line = None, code.co_firstlineno
    for each in dis.get_instructions(code):
        if each.opname == "PUSH_NULL":
            continue
        if isinstance(thing, ModuleType) and each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            thing = getattr(thing, each.argval, None)
            continue
        if thing is not None:
            yield thing, line, each.opname in ("PRECALL", "CALL") and each.arg == 0
        outside = each.opname == "LOAD_GLOBAL" or (
            each.opname == "LOAD_DEREF" and each.argval in code.co_freevars
        )
        thing = outer.get(each.argval) if outside else None
        line = (each.positions and each.positions.lineno) or line


def reachable(root: Callable[..., Any]) -> Iterator[tuple[CodeType, dict[str, Any]]]:
    """The code of a function and of the helpers that it names, short of other libraries."""
    waiting = [root] if isinstance(root, FunctionType) else []
    seen = set(waiting)
    while waiting:
        function = waiting.pop()
        outer = _outer_names(function)
        for code in nested_codes(function.__code__):
            yield code, outer
            for thing, _, _ in _mentions(code, outer):
                if isinstance(thing, FunctionType) and thing not in seen:
                    filename = thing.__code__.co_filename
                    if filename == code.co_filename or is_user_file(filename):
                        seen.add(thing)
                        waiting.append(thing)


def names_any(function: Callable[..., Any], *names: str) -> bool:
    """Whether the function, or a helper that it calls, mentions any of these names."""
    return any(name in code.co_names for code, _ in reachable(function) for name in names)


def outside_randomness(function: Callable[..., Any]) -> tuple[str, int] | None:
    """The file and line that draw from a shared or unseeded random generator, if any do."""

    def draws(thing: Any, bare_call: bool) -> bool:
        shared = isinstance(getattr(thing, "__self__", thing), _SOURCES_OF_CHANCE)
        maker = any(thing is each for each in (np.random.default_rng, *_SOURCES_OF_CHANCE))
        return shared or (maker and bare_call)

    return _first_mention(function, draws)


def clock_reading(function: Callable[..., Any]) -> tuple[str, int] | None:
    """The file and line that read the time, if any do."""
    return _first_mention(function, lambda thing, _: any(thing is each for each in _CLOCKS))


def _first_mention(
    function: Callable[..., Any], is_sought: Callable[[Any, bool], bool]
) -> tuple[str, int] | None:
    for code, outer in reachable(function):
        for thing, line, bare_call in _mentions(code, outer):
            if is_sought(thing, bare_call):
                return code.co_filename, line
    return None
