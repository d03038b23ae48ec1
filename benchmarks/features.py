"""Times a small job with each feature, beside the same job without it, to find what costs too much.

    python -m benchmarks.features [--inputs small dense sparse] [--only WORD...]

The plain job tunes SAGA and runs it on four seeds. Each figure is a job's CPU time over the plain
job's, and then in brackets the multiple that its arithmetic explains. A star marks a job that takes
over three times that. The large inputs still spend a third of the plain job on fixed costs, so
`benchmarks.sweep` shows the steps' own cost more sharply.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import psutil

import stochopt_bench as sb

from .peers import shapes

INPUTS: dict[str, Callable[[], shapes.Pair]] = {
    "small": lambda: shapes.dense(200, 10),
    "dense": lambda: shapes.dense(20_000, 54),
    "sparse": lambda: shapes.scattered(10_000, 20_000, 40),
}
PLAIN = {"epochs": 10, "seeds": 4, "tuning_seeds": 1, "trials": 8}
CLASSES, HIDDEN, BATCH = 5, 16, 64
# For each entry of a row, SAGA does four multiply-adds, and each waits on memory or the loss for
# about as long as four operations take in a sweep over the weights.
SAGA_OPERATIONS = 16


@sb.metric(better="lower")
def largest(w):
    return abs(w).max()


@sb.metric(better="lower", rows="train")
def close_calls(z, y):
    return y * z < 1


@sb.loss(slope=lambda z, y: -y / (1 + np.exp(y * z)), task="binary", smoothness=0.25, convex=True)
def own_logistic(z, y):
    return np.logaddexp(0, -y * z)


@sb.optimizer
def numpy_sgd(oracle, w, rng, step, batch_size=BATCH):
    while True:
        w = w - step * oracle.gradient(w, rng.integers(oracle.n, size=batch_size))
        yield w


@dataclass(frozen=True)
class Feature:
    """Keys to add to the plain job, and what they should cost."""

    suite: dict[str, Any] = field(default_factory=dict)
    problem: dict[str, Any] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)
    work: float = 1  # on the rows' entries, over the plain job's
    sweeps: float = 0  # operations on every weight, for each row that is sampled


def method(name: str, work: float = 1, sweeps: float = 0, **keys: Any) -> Feature:
    return Feature(optimizer={"name": name, **keys}, work=work, sweeps=sweeps)


BATCHED = {"batch_size": BATCH}
TWO_RANGES = {"step": {"log": [1e-3, 1]}, "beta": {"uniform": [0.5, 0.99]}}
FEATURES = {
    "metric: gradient": Feature({"metrics": ["gradient_norm2"]}, work=1.3),
    "metric: distance": Feature({"metrics": ["distance2_to_optimum", "nonzeros"]}),
    "metric: accuracy": Feature({"metrics": ["train_accuracy", "train_loss"]}),
    "metric: own, of points": Feature({"metrics": [largest]}),
    "metric: own, of rows": Feature({"metrics": [close_calls]}),
    "tune for a gradient": Feature({"tune_for": "gradient_norm2"}, work=1.5),
    "tune for a target": Feature({"tune_for": 1e-4}, work=3),
    "500 checkpoints": Feature({"checkpoints": 500}, work=6),
    "keep_weights": Feature({"keep_weights": True}),
    "validation": Feature({"tune_for": "validation_loss"}, {"validation": 0.2, "test": 0.2}),
    "sample weights": Feature(problem={"sample_weight": "balanced"}),
    "scale": Feature(problem={"scale": "maxabs"}),
    "intercept": Feature(problem={"intercept": True}),
    "l1": Feature(problem={"l1": "0.01*l1_max"}, work=2),
    "l1 with gradient": Feature({"metrics": ["gradient_norm2"]}, {"l1": "0.01*l1_max"}, work=2.3),
    "nonconvex": Feature(
        problem={"penalty": {"name": "nonconvex", "strength": 1e-4}},
        optimizer=BATCHED,
        sweeps=12 / BATCH,
    ),
    "box": Feature(
        problem={"penalty": {"name": "box", "low": 0}}, optimizer=BATCHED, sweeps=6 / BATCH
    ),
    "l2-ball": Feature(
        problem={"penalty": {"name": "l2-ball", "radius": 1}}, optimizer=BATCHED, sweeps=8 / BATCH
    ),
    "loss: own": Feature(problem={"loss": own_logistic}),
    "loss: squared": Feature(problem={"loss": "squared"}),
    "loss: hinge": Feature(problem={"loss": "hinge"}, optimizer={"name": "sgd"}),
    "loss: softmax": Feature(problem={"loss": "softmax"}, work=CLASSES),
    "batch of 8": method("saga", batch_size=8),
    "batch of 64": method("saga", **BATCHED),
    **{
        f"sampler: {name}": method("sgd", sampler=name)
        for name in ("reshuffled", "cyclic", "importance")
    },
    "sampler: fixed-batches": method("sgd", sampler="fixed-batches", **BATCHED),
    "schedule: cosine": method("sgd", schedule="cosine"),
    "stop at a gap": method("saga", stop_gap=1e-9),
    "stop at a certificate": method("saga", stop_certificate=1e-9, work=1.5),
    "line search: sag-ls": method("sag-ls", work=1.5),
    "line search: sls": method("sls", work=1.5, sweeps=4 / BATCH, **BATCHED),
    "norms: sps": method("sps"),
    "norms: prodigy": method("prodigy", sweeps=30 / BATCH, **BATCHED),
    "adam": method("adam", sweeps=20 / BATCH, **BATCHED),
    "joint search": Feature(
        {"trials": 32}, optimizer={"name": "momentum", "search": TWO_RANGES}, work=4
    ),
    "NumPy: lbfgs": method("lbfgs"),
    "NumPy: own sgd": method("numpy-sgd", work=4, sweeps=16 / BATCH),  # each setting runs alone
    "MLP": Feature(
        problem={"model": "mlp", "hidden": [HIDDEN]},
        optimizer={"name": "sgd", **BATCHED},
        work=HIDDEN / 2,  # in float32
        sweeps=2 * HIDDEN / BATCH,
    ),
}


def cpu_seconds() -> float:
    """Of this process, and of its workers and commands, whether or not they have ended."""
    own = psutil.Process()
    ended = own.cpu_times().children_user + own.cpu_times().children_system
    return time.process_time() + ended + sum(sum(each.cpu_times()[:4]) for each in own.children())


def timed(work: Callable[[], Any]) -> float:
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


def suite_of(feature: Feature, data: shapes.Pair) -> dict[str, Any]:
    X, y = data
    if feature.problem.get("loss") == "softmax":
        y = (X @ np.random.default_rng(0).normal(size=(X.shape[1], CLASSES))).argmax(axis=1)
    problem, optimizer = {"dataset": (X, y)} | feature.problem, {"name": "saga"} | feature.optimizer
    return PLAIN | feature.suite | {"problems": [problem], "optimizers": [optimizer]}


def job_seconds(feature: Feature, data: shapes.Pair) -> float:
    suite = suite_of(feature, data)
    with tempfile.TemporaryDirectory() as folder:
        return timed(lambda: sb.run(suite, folder, jobs=1, progress=False).summary)


def cell(feature: Feature, data: shapes.Pair) -> str:
    n, d = data[0].shape
    expected = feature.work + feature.sweeps * d / (SAGA_OPERATIONS * data[0].size / n)
    plain = job_seconds(Feature(), data)
    ratio = job_seconds(feature, data) / plain
    if ratio > 1.5 * expected:  # that may have been tracing and compiling
        ratio = job_seconds(feature, data) / plain
    return f"{ratio:7.1f} ({expected:4.1f}){'*' if ratio > 3 * expected else ' '}"


def jobs(inputs: dict[str, shapes.Pair], words: list[str]) -> None:
    print(f"{'':26}", *(f"{name:^15}" for name in inputs))
    plain = [min(job_seconds(Feature(), data) for _ in range(2)) for data in inputs.values()]
    print(f"{'plain job':26}", *(f"{seconds:7.2f} s      " for seconds in plain))
    for title, feature in FEATURES.items():
        if not words or any(word in title for word in words):
            print(f"{title:26}", *(cell(feature, data) for data in inputs.values()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--only", nargs="+", default=[], help="words of the features' titles")
    options = parser.parse_args()
    jobs({name: INPUTS[name]() for name in options.inputs}, options.only)


if __name__ == "__main__":
    main()
