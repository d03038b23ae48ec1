"""Lets a long solve use every core, with the same bits for any number of them.

BLAS's own threads would not do: they add up in an order that depends on their count. Here the work
is cut into pieces by its size alone, and the results come back in order.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)


@contextmanager
def at_most(jobs: int | None) -> Iterator[None]:
    """Within this block `each` uses so many threads; with None, one for each core."""
    token = _jobs.set(jobs)
    try:
        yield
    finally:
        _jobs.reset(token)


def each(function: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`map`, in parallel. The function should release the interpreter, as matrix products do."""
    jobs = _jobs.get()
    if jobs == 1 or len(pieces) <= 1:
        return [function(piece) for piece in pieces]
    from joblib import cpu_count

    contexts = [copy_context() for _ in pieces]  # or a thread would forget `np.errstate`
    with ThreadPoolExecutor(jobs or cpu_count()) as pool:
        return list(pool.map(lambda context, piece: context.run(function, piece), contexts, pieces))
