"""stochopt-bench, through `run` alone: validation, tuning, evaluation and the store included."""

import shutil
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stochopt_bench as sb
from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.layout import Layout, data_arguments
from stochopt_bench.engine.linear.rows import Rows, Sum
from stochopt_bench.lanes import Program, fma
from stochopt_bench.lanes.kernel import Call, Kernel, register_lanes

from .race import Contender, Job

TUNING_SEEDS = 3


def _run(job: Job, rows: int, folder: Path, seeds: int = 1, **settings: Any) -> sb.Results:
    shutil.rmtree(folder / "cells", ignore_errors=True)  # the optimum alone stays stored
    step = settings.pop("step", job.step)
    suite = {
        "epochs": rows / job.n * (3 if job.method == "svrg" else 1),  # its row costs 3 gradients
        "checkpoints": 1,
        "seeds": seeds,
        "tuning_seeds": TUNING_SEEDS,
        "problems": [{"dataset": (job.X, job.y), "loss": "logistic"}],
        "optimizers": [{"name": job.method, "step": step, "batch_size": job.batch_size} | settings],
    }
    results = sb.run(suite, out=folder, jobs=1, progress=False)
    assert (results.runs["status"] == "ok").all(), "a run ended early"
    assert (results.runs["cost"] == results.problems["budget"][0]).all(), "a run did less work"
    return results


def _unit(job: Job) -> int:
    return job.n if job.method == "svrg" else 32


def single(job: Job, folder: Path) -> Contender:
    return Contender("ours", lambda rows: _run(job, rows, folder), _unit(job))


def grid(job: Job, folder: Path) -> Contender:
    """Its runs are 16 steps on each tuning seed, then what the winner needs on a fresh one."""
    runs = len(_run(job, _unit(job), folder, step=job.grid).runs)
    return Contender("ours", lambda rows: _run(job, rows, folder, step=job.grid), _unit(job), runs)


def relative_gaps(job: Job, peer: Contender, rows: int, folder: Path) -> tuple[float, float]:
    """The peer's, and ours with the settings that match it."""
    results = _run(job, rows, folder, seeds=3, **peer.equivalent or {})
    f_star, first = results.problems.loc[0, ["f_star", "f_initial"]]
    gaps = job.objective(peer.fit(rows)) - f_star, results.summary["suboptimality"][0]
    return gaps[0] / (first - f_star), gaps[1] / (first - f_star)


def streaming(job: Job) -> Contender:
    """Only reads the sampled rows, prefetching as the engine does: a floor for any single run."""
    problem = sb.problem((job.X, job.y))
    layout = Layout.of(problem, problem.X, lanes=1, alone=True)
    program = Program(1)
    rows = Rows.of(program, layout)
    chains = rows.chains(1)
    total = Sum(rows, rows.entry_width, chains)
    for position in program.range(0, program.integer("count")):
        batch = Batch(rows, position, single=True)
        for tile in batch.tiles():
            batch.announce(tile[0])
            for at, (x,) in rows.entries(tile, chains):
                total.add(at, x, at.start.real() if layout.sparse else 1.0)
    program.buffer("total", (1,)).store(0, total.total())
    call, rng, stretch = Call(Kernel(program)), np.random.default_rng(0), 4096
    call.update(
        data_arguments(problem, problem.X, problem.y)
        | {"total": np.zeros(1), "count": stretch, "available": stretch}
    )

    def fit(rows: int) -> None:
        for _ in range(rows // stretch):
            call["order"] = rng.integers(job.n, size=stretch + 64, dtype=np.int32)
            call()

    return Contender("streaming", fit, stretch)


def _nanoseconds_each(operation: Callable[[Any, Any], Any]) -> float:
    """For one number, when the processor has nothing else to do and nothing to wait for."""
    lanes, chains, rounds = register_lanes(), 12, 10**5
    program = Program(lanes)
    x = program.per_lane("x")
    values = [program.variable(x + float(chain)) for chain in range(chains)]
    for _ in program.range(0, rounds):
        for each in values:
            each.value = operation(x, each.value)
    program.buffer("total", (lanes,)).store(0, sum(each.value for each in values))
    call = Call(Kernel(program))
    call.update({"x": np.full(lanes, 1.1), "total": np.zeros(lanes)})
    best = min(timeit.repeat(call, timer=time.process_time, number=1, repeat=20))
    return best * 1e9 / (lanes * chains * rounds)


def peak_nanoseconds(job: Job) -> float:
    """What a row and setting would take if only the method's dearest arithmetic counted."""
    weights = job.X.shape[1] / job.batch_size
    if job.method in ("adagrad", "adam"):
        roots = weights * _nanoseconds_each(lambda x, value: x / np.sqrt(value))
    else:
        roots = 0.0
    # Multiply-adds for each entry of a row. Momentum takes four more for each weight.
    products = {"sag": 4, "saga": 4, "svrg": 5}.get(job.method, 2) * job.X.size / job.n
    products += 4 * weights * (job.method == "momentum")
    return max(roots, products * _nanoseconds_each(lambda x, value: fma(x, x, value)))
