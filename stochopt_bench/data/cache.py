"""Parsed files, kept as arrays that map straight into memory and keyed by the file's content."""

import contextlib
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy import sparse

from stochopt_bench import locations
from stochopt_bench.data import digest
from stochopt_bench.data.rows import Rows, Schema

SMALLEST = 1 << 20  # bytes of file or arrays; less is parsed in a few milliseconds
CAPACITY = 20 << 30  # bytes; past this, the entries unused for longest are removed


def parsed(path: Path, context: str, parse: Callable[[], Rows], *, always: bool = False) -> Rows:
    """
    What `parse` returns for this content. `context` names all else that the result depends on.

    The cache only ever saves time: if it is damaged, full or read-only, the file is parsed.
    """
    before = path.stat()
    entry = locations.cache_folder() / "parsed" / digest.of_file(path, _reader_version() + context)
    with contextlib.suppress(OSError, EOFError, ValueError, KeyError):
        return _fetch(entry)
    shutil.rmtree(entry, ignore_errors=True)  # if it is there, it is damaged
    rows = parse()
    after = path.stat()
    unchanged = (before.st_mtime_ns, before.st_size) == (after.st_mtime_ns, after.st_size)
    size = max(after.st_size, sum(array.nbytes for array in _arrays(rows).values()))
    if unchanged and (always or size >= SMALLEST):
        with contextlib.suppress(OSError):
            _store(entry, rows)
            _evict(entry)
    return rows


@functools.cache
def _reader_version() -> str:
    """Any change to the readers retires what they stored."""
    return "".join(digest.of_file(file, "") for file in sorted(Path(__file__).parent.rglob("*.py")))


def _arrays(rows: Rows) -> dict[str, np.ndarray]:
    arrays = {"y": rows.y, "weights": rows.weights, "complete": rows.complete}
    if isinstance(rows.X, np.ndarray):
        arrays["X"] = rows.X
    else:
        arrays |= {"data": rows.X.data, "indices": rows.X.indices, "indptr": rows.X.indptr}
    return {name: array for name, array in arrays.items() if array is not None}


def _fetch(entry: Path) -> Rows:
    about = json.loads((entry / "about.json").read_bytes())
    arrays = {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in entry.glob("*.npy")}
    X = arrays.get("X")
    if X is None:
        X = sparse.csr_array(
            (arrays["data"], arrays["indices"], arrays["indptr"]), shape=tuple(about["shape"])
        )
    rows = Rows(
        X,
        arrays["y"],
        tuple(about["notes"]),
        weights=arrays.get("weights"),
        first_index=about["first_index"],
        open_width=about["open_width"],
        schema=about["schema"] and Schema(**about["schema"]),
        complete=arrays.get("complete"),
    )
    if [rows.digest, digest.of_arrays(rows.complete)] != about["digests"]:
        raise ValueError("damaged entry")
    with contextlib.suppress(OSError):
        os.utime(entry)
    return rows


def _store(entry: Path, rows: Rows) -> None:
    about = {
        "shape": list(map(int, rows.X.shape)),
        "notes": rows.notes,
        "first_index": rows.first_index,
        "open_width": rows.open_width,
        "schema": rows.schema and asdict(rows.schema),
        "digests": [rows.digest, digest.of_arrays(rows.complete)],
    }
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir(mode=0o700)  # a copy of what may be private data
        for name, array in _arrays(rows).items():
            np.save(draft / f"{name}.npy", array)
        (draft / "about.json").write_text(json.dumps(about), "ascii")
        draft.rename(entry)  # fails, harmlessly, if another process was first


def _evict(newest: Path) -> None:
    total = 0
    for entry in sorted(newest.parent.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += sum(file.stat().st_size for file in entry.rglob("*.npy"))
        if total > CAPACITY and entry != newest:
            shutil.rmtree(entry, ignore_errors=True)
