"""Compiles ordinary Python loops with numba, which is slow to start: import this late."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit` that releases the interpreter, and caches on disk wherever it can."""
    compiled = partial(numba.njit, nogil=True, **options)
    try:
        return compiled(cache=True)(function)
    except RuntimeError:  # no folder to cache in, as in a read-only container
        return compiled(cache=False)(function)
