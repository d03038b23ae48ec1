"""Times every method, loss and penalty, to find the ones that cost more than they should.

    python -m benchmarks.sweep [SHAPE]...

Each figure is nanoseconds per gradient evaluation, from the `seconds` that a run reports, as the
median of three seeds at a small step. Plain SGD reads a row and adds it back, which no
method can avoid, so its line is the baseline.
"""

import sys
import tempfile
from typing import Any

import numpy as np
import pandas as pd

import stochopt_bench as sb
from stochopt_bench import method_catalogue

from .peers import shapes

SHAPES = ["a9a", "dense-20000x301", "sparse-20242x47236"]
KNOBS = {each["name"]: each["tuned"] for each in method_catalogue.describe()}
CLASSES = 10
PROBLEMS: dict[str, dict[str, Any]] = {
    "intercept": {"intercept": True},
    "l1": {"l1": 1e-5},
    **{loss: {"loss": loss} for loss in ("squared", "huber", "squared-hinge", "softmax")},
}


def nanoseconds(X: Any, y: np.ndarray, problem: dict[str, Any], optimizers: list[Any]) -> pd.Series:
    if problem.get("loss") == "softmax":
        y = np.random.default_rng(0).integers(CLASSES, size=len(y))
    suite = {"epochs": 6, "checkpoints": 1, "seeds": 3, "tuning_seeds": 1}
    suite |= {"problems": [{"dataset": (X, y), "loss": "logistic"} | problem]}
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for optimizer in optimizers:
            knob = KNOBS[optimizer["name"]]
            untuned = {knob: 1e-3} if knob else {}
            try:
                results = sb.run(
                    suite | {"optimizers": [optimizer | untuned]}, folder, 1, progress=False
                )
            except sb.InputError as error:
                assert "not applicable" in str(error), error
                continue
            (row,) = results.summary.to_dict("records")
            times[row["optimizer"]] = 1e9 * row["seconds"] / results.runs["cost"].median()
    return pd.Series(times)


def column(name: str) -> pd.Series:
    X, y = shapes.load(name)
    optimizers = [{"name": each} for each in KNOBS if not each.endswith("-full")]
    for size in (8, 256):
        optimizers += [{"name": "saga", "batch_size": size, "label": f"saga, batch {size}"}]
    for sampler in ("reshuffled", "importance"):
        optimizers += [{"name": "sgd", "sampler": sampler, "label": f"sgd, {sampler}"}]
    optimizers += [{"name": "sgd", "schedule": "cosine", "label": "sgd, cosine"}]
    parts = [nanoseconds(X, y, {}, optimizers)]
    for title, problem in PROBLEMS.items():
        parts += [nanoseconds(X, y, problem, [{"name": "saga", "label": f"saga, {title}"}])]
    return pd.concat(parts)


if __name__ == "__main__":
    table = pd.DataFrame({name: column(name) for name in sys.argv[1:] or SHAPES})
    print(table.to_markdown(floatfmt=",.0f").replace("nan", "  -"))
