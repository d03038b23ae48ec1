"""Times what is done with files: reading each format of data, and using a finished folder.

    python -m benchmarks.files

Each figure is CPU seconds, on a small and a large input. A reader stands beside the library call
that only parses the same file, and a star marks one that takes over three times as long and over
a tenth of a second. A folder's commands are timed from Python and from the command line.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import io
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import stochopt_bench as sb
from stochopt_bench import data

from .features import timed
from .peers import shapes

COLUMNS = 20
READ_EXCEL = partial(pd.read_excel, engine="calamine")


def write_svmlight(table: pd.DataFrame, path: Path) -> None:
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        dump_svmlight_file(table.drop(columns="label"), table["label"], file, zero_based=False)


def write_words(table: pd.DataFrame, path: Path) -> None:
    words = {name: np.where(table[name] > 0, "high", "low") for name in table.columns[::2]}
    table.assign(**words).to_csv(path, index=False)


def write_arff(table: pd.DataFrame, path: Path) -> None:
    attributes = "".join(f"@attribute {name} numeric\n" for name in table)
    rows = table.to_csv(index=False, header=False, lineterminator="\n")
    path.write_text(f"@relation table\n{attributes}@data\n{rows}", encoding="utf-8")


def arrays(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"X": table.drop(columns="label").to_numpy(), "y": table["label"].to_numpy()}


def write_npz(table: pd.DataFrame, path: Path) -> None:
    np.savez(path, **arrays(table))


def write_mat(table: pd.DataFrame, path: Path) -> None:
    io.savemat(path, arrays(table))


class Format(NamedTuple):
    """How to write a file, the library's way to read it, and the rows of a large one."""

    write: Callable[[pd.DataFrame, Path], Any]
    parse: Callable[[str], Any]
    rows: int


FORMATS = {
    "rows.svm": Format(write_svmlight, load_svmlight_file, 50_000),
    "rows.svm.gz": Format(write_svmlight, load_svmlight_file, 20_000),
    "numbers.csv": Format(partial(pd.DataFrame.to_csv, index=False), pd.read_csv, 100_000),
    "words.csv": Format(write_words, pd.read_csv, 100_000),
    "table.arff": Format(write_arff, arff.loadarff, 20_000),
    "table.xlsx": Format(partial(pd.DataFrame.to_excel, index=False), READ_EXCEL, 5000),
    "table.parquet": Format(pd.DataFrame.to_parquet, pd.read_parquet, 500_000),
    "arrays.npz": Format(write_npz, lambda path: dict(np.load(path)), 500_000),
    "arrays.mat": Format(write_mat, io.loadmat, 500_000),
}


def reader_cell(folder: Path, name: str, rows: int) -> str:
    X, y = shapes.dense(rows, COLUMNS)
    table = pd.DataFrame(X.round(6)).add_prefix("x").assign(label=y)
    FORMATS[name].write(table, path := folder / f"{rows}-{name}")
    target = {"target": "label"} if name.startswith(("numbers", "words", "table")) else {}
    theirs = timed(lambda: FORMATS[name].parse(str(path)))
    ours = timed(lambda: data.load(path, **target))
    return f"{ours:7.3f} ({theirs:5.3f}){'*' if ours > max(3 * theirs, 0.1) else ' '}"


def readers(folder: Path) -> None:
    print(f"{'':16}{'200 rows':>16} {'many rows':>16}")
    for name, each in FORMATS.items():
        reader_cell(folder, name, 100)  # imports the libraries
        print(f"{name:16}", *(reader_cell(folder, name, n) for n in (200, each.rows)), flush=True)


def command(*arguments: object) -> None:
    words = [sys.executable, "-m", "stochopt_bench", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def folders(folder: Path, seeds: int) -> None:
    first, second, merged = (folder / f"{name}-{seeds}" for name in ("first", "second", "merged"))
    suite = {"problems": ["synthetic-logistic"], "seeds": seeds, "keep_weights": True}
    run = partial(sb.run, suite | {"optimizers": ["sgd", "sag", "saga"]}, first, 1, progress=False)
    sb.run(suite | {"optimizers": ["svrg"]}, second, 1, progress=False)

    def all_weights() -> None:
        results = sb.load(first)
        for seed in range(seeds):
            results.weights("synthetic-logistic", "saga", seed)

    def show(title: str, work: Callable[[], Any], *arguments: object) -> None:
        line = f"{f'{title}, {seeds} seeds':24}{timed(work):8.3f}"
        shutil.rmtree(merged, ignore_errors=True)
        print(line, f"{timed(lambda: command(*arguments)):13.3f}" if arguments else "", flush=True)

    show("run", lambda: run().summary)
    show("run again", lambda: run().summary, "run", first, "--no-report")
    show("load", lambda: sb.load(first).summary)
    show("weights", all_weights)
    show(
        "merge", lambda: sb.merge([first, second], merged), "merge", first, second, "--out", merged
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(f"{'':24}{'Python':>8} {'command line':>13}")
        for count in (20, 500):
            folders(Path(name), count)
        os.environ["STOCHOPT_BENCH_CACHE"] = name  # so that every file is really parsed
        readers(Path(name))
