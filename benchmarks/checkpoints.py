"""Times the evaluation of checkpoints, beside an older checkout.

    python -m benchmarks.checkpoints OLD_CHECKOUT [--avx2] [--sets a9a w8a] [--rounds 3]

Eight steps of SGD are tuned for one epoch, once with many checkpoints and once with one. Each
figure is the difference in CPU time, in nanoseconds for each row and point.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from stochopt_bench import data

from .default_job import OPTIONS, SETS, THIS_CHECKOUT, Side, data_file

STEPS = [2.0**-power for power in range(4, 12)]
SUITE = """epochs = 1
seeds = 1
checkpoints = {checkpoints}
problems = [{{ dataset = '{path}', loss = "{loss}" }}]
optimizers = [{{ name = "sgd", step = {steps} }}]
"""
POINTS = 3 * len(STEPS) + 1  # at each checkpoint: three tuning seeds, and the final run
ENTRIES = 2e10  # of the data, that all the points read between them


def nanoseconds(sides: list[Side], name: str, folder: Path, rounds: int) -> list[float]:
    path = data_file(name, folder)
    X, loss = data.load(path).X, "softmax" if name in OPTIONS else "logistic"
    rows = X.shape[0]
    count = min(int(ENTRIES / POINTS / (X.size + 20 * rows + 30 * X.shape[1])), rows)

    def seconds(side: Side, checkpoints: int) -> float:
        suite = SUITE.format(checkpoints=checkpoints, path=path, loss=loss, steps=STEPS)
        (side.folder / "suite.toml").write_text(suite, encoding="utf-8")
        return side.time_afresh("suite.toml", "--no-report").cpu

    for side in sides:
        seconds(side, 1)  # compiles
    times = [[seconds(side, count) - seconds(side, 1) for side in sides] for _ in range(rounds)]
    return [
        1e9 * statistics.median(each) / ((count - 1) * POINTS * rows)
        for each in zip(*times, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the folder that holds the older stochopt_bench/")
    parser.add_argument("--avx2", action="store_true", help="limit both sides to AVX2")
    parser.add_argument("--sets", nargs="+", default=SETS, help=f"of {', '.join(SETS)}")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, checkouts = Path(temporary), {"old": options.old, "new": THIS_CHECKOUT}
        sides = [Side(path, folder / side, options.avx2) for side, path in checkouts.items()]
        for name in options.sets:
            old, new = nanoseconds(sides, name, folder, options.rounds)
            print(f"{name:<18} old {old:6.2f}   new {new:6.2f}   {old / new:5.2f}x", flush=True)


if __name__ == "__main__":
    main()
