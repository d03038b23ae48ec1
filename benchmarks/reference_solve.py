"""Time the reference solve beside scikit-learn's fastest solver to the same accuracy.

    python benchmarks/reference_solve.py a9a w8a path/to/file
    python benchmarks/reference_solve.py news20 --l1 --rounds 1

Logistic or softmax loss with l2 = 1/n, or with l1 = 1/n alone; one core; CPU time. Each of
scikit-learn's solvers is timed up to its first point within 1e-12 of f*, so it needs no stopping
rule. Our side also pays for its certificate, and runs on to the rounding floor. A solver that has
taken `--patience` times as long as ours without getting there is stopped. The speed-up is then a
lower bound, and the table says how close the best of them had come.
"""

import _thread
import argparse
import math
import statistics
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._linear_loss import LinearModelLoss
from threadpoolctl import threadpool_limits

from stochopt_bench.data import load
from stochopt_bench.problems import Problem, solve
from stochopt_bench.problems.linear import threads

ACCURACY = 1e-12
DENSE_HESSIAN_LIMIT = 8000
# Compiled solvers cannot be watched, so they run again with up to so many times the iterations.
GROWTH = {"liblinear": 1.3, "sag": 30, "saga": 30}


class Attempt(NamedTuple):
    """How far above f* a solver ended, and when it came within ACCURACY: never is infinity."""

    seconds: float
    error: float
    solver: str


class Reached(Exception):
    """Ends a fit."""


def build(source: str, arguments: argparse.Namespace) -> Problem:
    """The problem, with no constant worked out yet."""
    dataset = load(source, test=False, scale=arguments.scale)
    X, y = dataset.X, dataset.y
    if arguments.rows:
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[: arguments.rows])
        X, y = X[rows], y[rows]
    if arguments.two_classes:
        y = 1.0 * (y > np.median(np.unique(y)))
    loss = "logistic" if len(np.unique(y)) == 2 else "softmax"
    penalties = {"l2": 0, "l1": "1/n"} if arguments.l1 else {}
    return Problem.build(load((X, y)), loss=loss, **penalties)


def solvers_for(problem: Problem) -> list[str]:
    """Those that can fit this problem, the likeliest to be fast first."""
    solvers = ["liblinear"] if problem.classes == 1 else []
    if problem.l1:
        return [*solvers, "saga"]
    if problem.start.size <= DENSE_HESSIAN_LIMIT:
        solvers.append("newton-cholesky")
    return [*solvers, "newton-cg", "lbfgs"]


def fit(problem: Problem, solver: str, iterations: int = 10**6) -> np.ndarray:
    """The weights after so many iterations, unless the solver gives up first."""
    model = LogisticRegression(
        solver=solver,
        tol=1e-15,
        l1_ratio=float(problem.l1 > 0),
        fit_intercept=False,
        max_iter=iterations,
        random_state=0,
    )
    return model.fit(problem.X, problem.y).coef_.T.reshape(problem.shape)


def run_until(deadline: float, work: Callable[[], object]) -> None:
    """Interrupt the work once the process has used so much CPU time."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            if time.process_time() > deadline:
                _thread.interrupt_main()
                return

    watcher = threading.Thread(target=watch)
    try:
        try:
            watcher.start()
            work()
        finally:
            done.set()
            watcher.join()
    except KeyboardInterrupt:
        if time.process_time() <= deadline:
            raise


def watched(problem: Problem, f_star: float, solver: str, limit: float) -> Attempt:
    """One fit by a solver in Python, which sees every value of F that the solver computes."""
    least, best, seconds = math.inf, problem.start, math.inf

    def spy(method: Callable[..., Any]) -> Callable[..., Any]:
        def evaluate(loss: LinearModelLoss, coef: np.ndarray, *args: Any, **keys: Any) -> Any:
            nonlocal least, best
            result = method(loss, coef, *args, **keys)
            value = result[0] if isinstance(result, tuple) else result
            if value < least:
                least, best = value, loss.weight_intercept(coef)[0].T.copy()
            if value - f_star <= ACCURACY:
                raise Reached
            return result

        return evaluate

    spies = {name: spy(getattr(LinearModelLoss, name)) for name in ("loss", "loss_gradient")}
    with mock.patch.multiple(LinearModelLoss, **spies):
        started = time.process_time()
        try:
            run_until(started + limit, partial(fit, problem, solver))
        except Reached:
            seconds = time.process_time() - started
    reached = problem.objective(best)
    if math.isfinite(least) and abs(reached - least) > ACCURACY / 10:
        raise SystemExit(f"{solver} has another objective: {least} where ours is {reached}")
    return Attempt(seconds, reached - f_star, solver)


def repeated(problem: Problem, f_star: float, solver: str, limit: float) -> Attempt:
    """The fit with the fewest iterations that suffice, or else one that outlasts the limit."""

    def timed(iterations: int) -> Attempt:
        started = time.process_time()
        w = fit(problem, solver, iterations)
        return Attempt(time.process_time() - started, problem.objective(w) - f_star, solver)

    too_few, enough, error = 0, 1, math.inf
    while (attempt := timed(enough)).error > ACCURACY:
        if attempt.seconds >= limit or attempt.error == error:  # out of time, or it gave up
            return attempt._replace(seconds=math.inf)
        growth = min(GROWTH[solver], 1.2 * limit / max(attempt.seconds, 1e-3))
        too_few, enough, error = enough, math.ceil(growth * enough), attempt.error
    while enough - too_few > max(1, 0.03 * enough):
        middle = (too_few + enough) // 2
        if (shorter := timed(middle)).error <= ACCURACY:
            enough, attempt = middle, shorter
        else:
            too_few = middle
    return attempt


def fastest_of(solvers: list[str], problem: Problem, f_star: float, limit: float) -> Attempt:
    """The first solver to reach the accuracy or, if none does in time, the closest."""
    attempts = []
    for solver in solvers:
        attempts.append((repeated if solver in GROWTH else watched)(problem, f_star, solver, limit))
        limit = min(limit, attempts[-1].seconds)
    return min(attempts)


def compare(source: str, arguments: argparse.Namespace) -> str:
    """One row of the table."""
    times, attempts, limits = [], [], []
    for _ in range(arguments.rounds):
        problem = build(source, arguments)
        started = time.process_time()
        optimum = solve(problem)
        times.append(time.process_time() - started)
        if not optimum.gap <= ACCURACY:
            raise SystemExit(f"{source}: {optimum.note}")
        limits.append(max(arguments.patience * times[-1], 0.5))
        solvers = arguments.solvers or solvers_for(problem)
        attempts.append(fastest_of(solvers, problem, optimum.f_star, limits[-1]))
    ours, (theirs, error, solver) = statistics.median(times), statistics.median_low(attempts)
    over = ""
    if theirs == math.inf:
        over, theirs, solver = "over ", min(limits), f"none; {solver} came within {error:.0e}"
    cells = [source, f"{optimum.gap:.0e}", f"{ours:.3f}", solver]
    cells += [f"{over}{theirs:.3f}", f"{over}{theirs / ours:.1f}x"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", nargs="*", default=["a9a", "w8a", "mushrooms"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, help="take a random sample of so many rows")
    parser.add_argument("--scale", default="none")
    parser.add_argument("--l1", action="store_true")
    parser.add_argument("--two-classes", action="store_true", help="the upper labels, or not")
    parser.add_argument("--patience", type=float, default=2.5)
    parser.add_argument("--solvers", nargs="+", help="by default, all but SAG and SAGA under l2")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|scipy")
    print("| Data | Our gap | Ours, s | scikit-learn's fastest | Theirs, s | Speed-up |")
    print("|---|--:|--:|---|--:|--:|")
    with threadpool_limits(1), threads.at_most(1):
        for source in arguments.datasets:
            print(compare(source, arguments), flush=True)


if __name__ == "__main__":
    main()
