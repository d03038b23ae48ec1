"""Puts data in files that every worker process maps, so that there is one copy in all."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from stochopt_bench import locations

Record = TypeVar("Record")

LARGE = 2**20  # bytes


def saved(array: np.ndarray, path: Path) -> Path:
    """A .npy file of this array: `path`, unless the cache of parsed files has one already."""
    if not path.exists():
        if cached := _cache_file(array):
            return cached
        np.save(draft := path.with_suffix(".part.npy"), array)
        draft.rename(path)
    return path


def _cache_file(array: np.ndarray) -> Path | None:
    source: Any = array
    while source is not None and not isinstance(source, np.memmap):
        source = getattr(source, "base", None)
    if source is None or source.mode != "r":
        return None
    file = Path(source.filename or "")
    is_whole_file = array.__array_interface__ == source.__array_interface__
    in_cache = file.is_relative_to(locations.cache_folder().resolve()) and file.exists()
    return file if is_whole_file and in_cache else None


def with_mapped_data(problem: Record, mapped: Callable[[np.ndarray], np.ndarray]) -> Record:
    """The problem, with each of its dataset's large arrays replaced by `mapped(array)`."""

    def moved(value: Any) -> Any:
        if isinstance(value, sparse.csr_array) and value.data.nbytes >= LARGE:
            parts = tuple(map(mapped, (value.data, value.indices, value.indptr)))
            return sparse.csr_array(parts, shape=value.shape)
        if isinstance(value, np.ndarray) and value.nbytes >= LARGE and not value.dtype.hasobject:
            return mapped(value)
        return value

    dataset = problem.dataset  # type: ignore[attr-defined]
    values = {each.name: moved(getattr(dataset, each.name)) for each in fields(dataset)}
    return replace(problem, dataset=replace(dataset, **values))  # type: ignore[type-var]
