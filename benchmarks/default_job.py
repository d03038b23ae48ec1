"""
Time what users run, beside an older checkout: the default job, quickstart, and a long report.

    python benchmarks/default_job.py OLD_CHECKOUT [--avx2] [--only jobs] [--sets a9a w8a]

The sides take turns, each in a new process, after one shorter run that fills its caches of parsed
data and compiled kernels. The LIBSVM files are read from the folder in STOCHOPT_BENCH_DATA.
"""

import argparse
import bz2
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

THIS_CHECKOUT = Path(__file__).parents[1]
FILES = {name: name for name in ("a9a", "w8a", "dna.scale", "mushrooms")}
FILES |= {"ijcnn1.t": "ijcnn1.t.bz2"}
OPTIONS = {"dna.scale": ("--loss", "softmax")}
DENSE = {"dense-500000x54": (500_000, 54), "dense-6000x800": (6000, 800)}
SETS = ["a9a", "w8a", "ijcnn1.t", "dna.scale", "news20-binary", *DENSE, "mushrooms"]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "OPENBLAS_CORETYPE": "Haswell"}
AVX2 |= {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
REPORT_PROBLEMS = 30


class Times(NamedTuple):
    wall: float
    cpu: float


class Side:
    """One checkout, with a working folder and caches of its own."""

    def __init__(self, checkout: Path, folder: Path, avx2: bool) -> None:
        folder.mkdir()
        self.folder = folder
        self.environment = os.environ | (AVX2 if avx2 else {})
        self.environment |= {
            "PYTHONPATH": str(checkout.resolve()),
            "STOCHOPT_BENCH_CACHE": str(folder / "cache"),
            "STOCHOPT_BENCH_MIRROR": folder.as_uri(),  # so that nothing is downloaded
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def time(self, *arguments: object) -> Times:
        command = [sys.executable, "-m", "stochopt_bench", *map(str, arguments)]
        wall, cpu = time.perf_counter(), _cpu_of_children()
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return Times(time.perf_counter() - wall, _cpu_of_children() - cpu)

    def time_afresh(self, *arguments: object) -> Times:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.time("run", *arguments, "--out", "out")


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def data_file(name: str, folder: Path) -> Path:
    source = Path(os.environ["STOCHOPT_BENCH_DATA"]).resolve()
    if name in DENSE:
        rng, (n, d) = np.random.default_rng(0), DENSE[name]
        X = rng.normal(size=(n, d)) * np.geomspace(1, 0.1, d) / np.sqrt(d)
        y = X @ rng.normal(size=d) + 0.3 * rng.normal(size=n) > 0
        np.savez(path := folder / f"{name}.npz", X=X, y=y.astype(float))
        return path
    if name == "news20-binary":  # ten classes against the other ten
        with bz2.open(source / "news20.bz2", "rt") as file:
            rows = [line.partition(" ") for line in file]
        lines = (f"{1 if int(label) > 10 else -1} {rest}" for label, _, rest in rows)
        (path := folder / f"{name}.svm").write_text("".join(lines))
        return path
    return source / FILES.get(name, name)


def race(title: str, sides: list[Side], rounds: int, timed: Callable[[Side], float]) -> float:
    times = [[timed(side) for side in sides] for _ in range(rounds)]
    old, new = map(statistics.median, zip(*times, strict=True))
    print(f"{title:<34} old {old:7.2f} s   new {new:7.2f} s   {old / new:5.2f}x", flush=True)
    return old / new


def default_jobs(sides: list[Side], rounds: int, sets: list[str], folder: Path) -> None:
    ratios = []
    for name in sets:
        job = ("--data", data_file(name, folder), "--no-report", *OPTIONS.get(name, ()))
        # The same tuning gives the same kernels. In the longest job, one more would not show.
        shorter = ("--seeds", 4, "--epochs", 3 if name == "dense-500000x54" else 30)
        for side in sides:
            side.time_afresh(*job, *shorter)
        ratios.append(
            race(f"{name}, CPU", sides, rounds, lambda side, job=job: side.time_afresh(*job).cpu)
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


def quickstart(sides: list[Side], rounds: int) -> None:
    for side in sides:
        side.time_afresh("quickstart")
    race("quickstart, wall", sides, rounds, lambda side: side.time_afresh("quickstart").wall)


def long_report(sides: list[Side], rounds: int) -> None:
    suite = 'optimizers = ["gd", "sgd", "sag", "saga", "svrg"]\n'
    for number in range(REPORT_PROBLEMS):
        suite += f'[[problems]]\ndataset = "synthetic-logistic"\nname = "p{number}"\n'
        suite += f"options = {{ n = {200 + 10 * number}, d = 10 }}\n"
    for side in sides:
        (side.folder / "long.toml").write_text(suite)
        side.time_afresh("long.toml", "--no-report")
        side.environment["LOKY_MAX_CPU_COUNT"] = "1"  # so that no worker's time goes uncounted
    title = f"report of {REPORT_PROBLEMS} problems, CPU"
    race(title, sides, rounds, lambda side: side.time("report", "out").cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the folder that holds the older stochopt_bench/")
    parser.add_argument("--avx2", action="store_true", help="limit both sides to AVX2")
    parser.add_argument("--only", choices=["jobs", "quickstart", "report"])
    parser.add_argument("--sets", nargs="+", default=SETS, help=f"of {', '.join(SETS)}")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkouts = {"old": options.old, "new": THIS_CHECKOUT}
        sides = [Side(path, folder / side, options.avx2) for side, path in checkouts.items()]
        if options.only in (None, "jobs"):
            default_jobs(sides, options.rounds, options.sets, folder)
        if options.only in (None, "quickstart"):
            quickstart(sides, options.rounds)
        if options.only in (None, "report"):
            long_report(sides, options.rounds)


if __name__ == "__main__":
    main()
