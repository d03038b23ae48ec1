"""Time the tuning of a 64-trial joint search against that of a 16-trial one.

    python benchmarks/joint_search.py [--dataset a9a] [--repeats 3]

The target is a ratio of at most 4.5. The sides take turns on one core, after a run of each has
compiled its kernels. Each times the search and all its tuning runs, with their checkpoints, in CPU
seconds. The LIBSVM files are read from the folder in STOCHOPT_BENCH_DATA.
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from stochopt_bench import suite as suites
from stochopt_bench.runner import packs, prepare
from stochopt_bench.store import Store

TARGET = 4.5
SEARCHES = {
    "adamw": {"step": {"log": [1e-4, 1]}, "beta1": {"uniform": [0.5, 0.99]}},
    "svrg": {"batch_size": {"log": [1, 64]}, "period": {"log": [0.25, 4]}},
}


def tuning_seconds(dataset: str, method: str, trials: int, store: Store) -> float:
    """The CPU time of one whole search."""
    entry = {"name": method, "search": SEARCHES[method]}
    suite, base = suites.read({"trials": trials, "problems": [dataset], "optimizers": [entry]}, {})
    [problem] = prepare.check(suite, base)
    [tuner] = prepare.tuners_for(suite, problem, store)
    outcomes = {}
    started = time.process_time()
    for cells in tuner.tuning_rounds(outcomes):
        for task in packs.group(cells, room=2**32):
            outcomes |= zip((cell.key for cell in task.cells), task.run(), strict=True)
    seconds = time.process_time() - started
    assert len(tuner.trials) == trials
    return seconds


def main() -> None:
    """Print the medians and their ratio for each search."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="a9a")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        threadpool_limits(1),
        (store := Store(Path(folder))).locked(),
    ):
        for method, search in SEARCHES.items():
            turns = [
                [tuning_seconds(arguments.dataset, method, trials, store) for trials in (16, 64)]
                for _ in range(1 + arguments.repeats)
            ]
            few, many = (statistics.median(side) for side in zip(*turns[1:], strict=True))
            print(
                f"{method} with {' and '.join(search)}: 16 trials {few:.2f} s, 64 trials "
                f"{many:.2f} s, ratio {many / few:.2f} (target: at most {TARGET})"
            )


if __name__ == "__main__":
    main()
