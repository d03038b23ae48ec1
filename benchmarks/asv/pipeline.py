"""The stages around the optimizers: loading, the reference solve, the store and the report."""

import shutil

import numpy as np
from sklearn.datasets import dump_svmlight_file

import stochopt_bench as sb
from stochopt_bench import data
from stochopt_bench.engine.clock import clock
from stochopt_bench.problems import solve
from stochopt_bench.tracking.workloads import classification, logistic

# asv reads these as the defaults of every benchmark in the file.
version = 1
timer = clock().of_process
number, repeat, min_run_count, warmup_time = 1, (1, 5, 0.5), 1, 0


def _suite(n, d, **budget):
    problems = [{"dataset": classification(n, d), "loss": "logistic"}]
    return {"problems": problems, "optimizers": ["sgd", "saga", "svrg"], **budget}


def _run(suite):
    results = sb.run(suite, out="results", jobs=1, progress=False)
    if errors := set(results.runs["error"]) - {""}:
        raise RuntimeError(errors)
    return results


class Loading:
    params = ("svmlight", "csv")
    param_names = ("format",)

    def setup_cache(self):
        """Files stay in the folder where asv then runs this class's benchmarks."""
        dump_svmlight_file(
            *classification(20_000, 1000, per_row=20), "rows.svmlight", zero_based=False
        )
        header = ",".join([*(f"x{column}" for column in range(20)), "label"])
        table = np.column_stack(classification(20_000, 20))
        np.savetxt("rows.csv", table, "%.8g", ",", header=header, comments="")

    def setup(self, kind):
        shutil.rmtree("cache", ignore_errors=True)

    def time_load(self, kind):
        data.load(f"rows.{kind}", target="label" if kind == "csv" else None)

    def peakmem_load(self, kind):
        self.time_load(kind)


class Reference:
    params = ("dense", "sparse")
    param_names = ("data",)

    def setup(self, kind):
        self.problem = logistic(10_000, 100) if kind == "dense" else logistic(10_000, 5000, 20)

    def time_solve(self, kind):
        if np.isnan(solve(self.problem).f_star):
            raise RuntimeError("no optimum was certified")

    def peakmem_solve(self, kind):
        self.time_solve(kind)


class Store:
    def setup(self):
        self.suite = _suite(100, 5, epochs=10, seeds=20)
        self.results = _run(self.suite)

    def time_load(self):
        sb.load("results")

    def time_resume(self):
        _run(self.suite)

    def time_tables(self):
        sb.Results(self.results.experiment, "results").table()

    def time_report(self):
        sb.Results(self.results.experiment, "results").report()


class DefaultJob:
    """What `run --data FILE --no-report` does, on rows like a9a's, with compiled kernels."""

    timeout = 300

    def setup_cache(self):
        _run(self._suite(500))

    def setup(self):
        shutil.rmtree("results", ignore_errors=True)
        self.suite = self._suite(5000)

    def _suite(self, n):
        problems = [{"dataset": classification(n, 123, per_row=14), "loss": "logistic"}]
        return {"problems": problems, "optimizers": ["gd", "sgd", "sag", "saga", "svrg"]}

    def time_default_job(self):
        _run(self.suite).table()


class WholeRun:
    """Tuning, final runs and writing the store, with the kernels already compiled."""

    def setup_cache(self):
        _run(_suite(100, 100, epochs=1, seeds=1))

    def setup(self):
        shutil.rmtree("results", ignore_errors=True)
        self.suite = _suite(10_000, 100, epochs=3, seeds=3, tuning_seeds=1, checkpoints=6)

    def time_run(self):
        _run(self.suite)

    def peakmem_run(self):
        _run(self.suite)
