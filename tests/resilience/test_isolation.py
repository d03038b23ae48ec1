import os
import re
import signal

import numpy as np
import psutil
import pytest

import stochopt_bench as sb


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('oops')", r"mine.py, line \d+: KeyError: 'oops'"),
        ("__import__('ctypes').string_at(0)", r"mine.py, line \d+: its process crashed, by signal"),
        ("os._exit(7)", "crashed, with exit status 7"),
        ("time.sleep(600)", r"mine.py, line \d+: it timed out.*timeout = 1.5 seconds"),
    ],
)
def test_a_fault_fails_its_own_cell_and_the_next_run_retries_it(
    project, monkeypatch, same_numbers, fault, message
):
    project.plugin(f"""
        @sb.optimizer
        def fragile(oracle, w, rng, step):
            if step == 0.2 and "FAULT" in os.environ:
                {fault}
            yield from descend(oracle, w, rng, step)
    """)
    project.suite("saga", {"name": "fragile", "step": [0.1, 0.2, 0.4]}, timeout=1.5)
    undisturbed = project.run("undisturbed")
    monkeypatch.setenv("FAULT", "1")
    project.run()
    loaded = sb.load(project.out)
    [error] = loaded.runs.query("status == 'failed'")["error"]
    assert re.search(message, error)
    assert set(loaded.traces.query("status == 'failed'")["step"]) == {0.2}
    monkeypatch.delenv("FAULT")
    assert project.newly_run() == {"fragile": 1}
    same_numbers(sb.load(project.out), undisturbed)


def test_the_command_exits_with_1_and_the_report_shows_the_error(project):
    project.plugin("""
        @sb.optimizer
        def broken(oracle, w, step):
            print("chatter")
            raise KeyError("planted fault")
            yield w
    """)
    project.suite({"name": "saga", "step": 0.1}, {"name": "broken", "step": 0.1})
    process = project.start()
    output, errors = process.communicate()
    assert process.returncode == 1
    assert "planted fault" in errors
    assert "chatter" in errors
    assert "chatter" not in output
    assert "\r" not in errors, "a progress bar was written to a log"
    assert "planted fault" in sb.load(project.out).report().read_text()


def test_a_method_that_always_dies_is_given_up_after_a_few_runs(project):
    project.plugin("""
        @sb.optimizer
        def doomed(oracle, w, rng, step):
            log()
            time.sleep(600)
            yield w
    """)
    project.suite({"name": "doomed", "step": [0.1, 0.2]}, tuning_seeds=30, timeout=0.3)
    runs = project.run(jobs=2).runs
    assert 4 <= len(project.calls()) <= 5
    assert list(runs["status"]) == ["failed"] * 60
    assert runs["error"].str.contains("timed out").all()


def test_timeout_does_not_apply_to_compiled_runs(project):
    project.suite({"name": "saga", "step": 0.1}, epochs=1000, timeout=1e-6)
    assert set(project.run().runs["status"]) == {"ok"}


def test_no_state_is_carried_between_seeds_and_the_child_is_reused(project):
    project.write("helper.py", "seen = []\ndef count():\n    return len(seen)")
    project.write("late.py", "seen = []")
    project.plugin("""
        import functools, threading
        import helper

        calls, LOCK, shift = 0, threading.Lock(), np.zeros(1)

        class Memory:
            runs = 0

        @functools.cache
        def basket():
            return []

        @sb.optimizer
        def leaky(oracle, w, rng, step):
            global calls
            import late
            with LOCK:
                calls += 1
            Memory.runs += 1
            Memory.added = getattr(Memory, "added", 0) + 1
            shift[0] += 1
            for each in (helper.seen, late.seen, basket()):
                each.append(1)
            counts = calls, Memory.runs, Memory.added, shift[0], helper.count(), len(late.seen)
            assert set(counts) == {len(basket())} == {1}, counts
            assert not w.any()
            w += 1
            log()
            yield from descend(oracle, w, rng, step)
    """)
    project.suite({"name": "leaky", "step": 0.1}, seeds=4)
    assert list(project.run().runs["error"]) == [""] * 4
    [pid] = {int(pid) for pid, *_ in project.calls()}
    assert pid != os.getpid()


def test_a_child_has_one_thread_read_only_mapped_data_and_seeded_globals(project, same_numbers):
    project.plugin("""
        import threadpoolctl
        from scipy.stats import norm  # draws from NumPy's global generator

        @sb.optimizer
        def nosy(oracle, w, rng, step):
            X = oracle.problem.X
            assert isinstance(X.base, np.memmap) and not X.flags.writeable
            assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
            yield from descend(oracle, w + norm.rvs(size=w.shape), rng, step)
    """)
    project.suite({"name": "nosy", "step": 0.1}, seeds=3)
    first = project.run()
    assert list(first.runs["error"]) == [""] * 3
    same_numbers(first, project.run("again", jobs=2))


def test_a_method_from_an_unguarded_script_or_a_notebook_runs(project):
    project.write(
        "script.py",
        """
        import stochopt_bench as sb
        print("the script ran")
        cell = '''
        @sb.optimizer
        def typed_in(oracle, w, step):
            while True:
                w = w - SCALE * step * oracle.gradient(w)
                yield w
        '''
        SCALE = 0.5
        exec(cell)
        optimizers = [{"name": "typed_in", "step": 0.002}, {"name": "gd", "step": 0.001}]
        results = sb.run({"problems": ["quadratic"], "optimizers": optimizers}, "out", jobs=2)
        """,
    )
    process = project.start(command=["script.py"])
    output, errors = process.communicate()
    assert (process.returncode, output) == (0, "the script ran\n"), errors
    curves = sb.load(project.out).traces.groupby("optimizer")["objective"]
    np.testing.assert_allclose(curves.get_group("typed_in"), curves.get_group("gd"), rtol=1e-12)


def test_compiling_a_helper_is_on_no_clock(project):
    """The run that compiled it is repeated, and the second one counts."""
    project.plugin("""
        import numba
        from numba.core import event

        class SlowCompiler(event.Listener):
            def on_start(self, _):
                log("compiled")
                time.sleep(1.2)  # longer than the timeout

            def on_end(self, _):
                pass

        @numba.njit
        def halved(step):
            return step / 2

        @sb.optimizer
        def jitted(oracle, w, step):
            log("started")
            with event.install_listener("numba:compile", SlowCompiler()):
                w = w - halved(step) * oracle.gradient(w)
            yield w
    """)
    project.suite({"name": "jitted", "step": 0.1}, timeout=1, seeds=1)
    assert set(project.run().runs["status"]) == {"ok"}
    assert [what for _, what in project.calls()] == ["started", "compiled", "started"]


def test_a_compiled_method_that_raises_for_one_setting_fails_that_setting(project):
    project.plugin("""
        @sb.rule(state={"m": lambda setup: 1 / (setup["batch_size"] - 2)})
        def picky(w, g, m, step):
            return w - step * g, m
    """)
    project.suite({"name": "picky", "step": 0.1, "batch_size": [1, 2]})
    runs = project.run().runs
    assert sorted(runs["status"]) == ["failed", "ok", "ok", "ok"]
    assert re.search(r"mine.py, line \d+: ZeroDivisionError", runs["error"].max())


def test_helpers_that_are_reached_without_their_names_are_there_and_fresh(project):
    project.plugin("""
        import importlib

        def halve(x):
            return x / 2

        @sb.optimizer
        def indirect(oracle, w, rng, step):
            hidden = importlib.import_module("hid" + "den")
            hidden.seen.append(globals()["halve"](hidden.value))
            log(hidden.seen)
            yield w
    """)
    project.suite({"name": "indirect", "step": 0.1})
    for value in (2, 4):
        project.write("hidden.py", f"seen, value = [], {value}")
        assert set(project.run().runs["error"]) == {""}
    assert [seen for _, seen in project.calls()] == ["[1.0]", "[1.0]", "[2.0]", "[2.0]"]


def test_a_worker_that_died_while_idle_fails_no_cell(project, wait_for):
    project.plugin("""
        @sb.optimizer
        def logged(oracle, w, rng, step):
            log()
            yield w
    """)
    project.suite({"name": "logged", "step": 0.1}, seeds=1)
    project.run("first")
    pid = int(project.calls()[0][0])
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not psutil.pid_exists(pid))
    assert set(project.run().runs["status"]) == {"ok"}


def test_a_users_model_runs_apart_with_fresh_arrays_of_its_own(project):
    project.plugin("""
        first, second = np.zeros(2**18), np.zeros(2**18)  # equal, and large enough to be mapped
        MAIN = os.getpid()

        def start(rng, data):
            return np.zeros(data.X.shape[1])

        @sb.model(start=start)
        def fragile(w, X, y):
            if os.getpid() != MAIN:
                first[0] += 1
                log(f"{first[0]} {second[0]}")
                if abs(w).max() > 100:
                    os._exit(3)
            residual = X @ w - y
            return (residual**2).mean() / 2, X.T @ residual / len(y)
    """)
    problem = {"dataset": "synthetic-logistic", "options": {"n": 2**14, "d": 9}, "model": "fragile"}
    sgd = {"name": "sgd", "batch_size": 2**13}
    project.suite(sgd | {"step": 0.1}, sgd | {"step": 1e6}, problems=[problem], epochs=1)
    runs = project.run().runs
    assert list(runs["status"]) == ["ok", "ok", "failed", "failed"]
    assert "exit status 3" in runs["error"].iloc[-1]
    assert [first for _, first, _ in project.calls()].count("1.0") >= 4
    assert {second for *_, second in project.calls()} == {"0.0"}


def test_threads_may_start_their_first_workers_at_once(project):
    """Python lets two threads that import one package each see half of it."""
    script = """if True:
        import sys, time
        from concurrent.futures import ThreadPoolExecutor
        from stochopt_bench.runner.execution.process_pool import ProcessPool

        class Slow:
            def find_spec(self, name, *_):
                time.sleep(0.3 if name == "joblib.parallel" else 0)

        def start(is_late):
            while is_late and "joblib.memory" not in sys.modules:
                time.sleep(0.001)
            executor = ProcessPool()._new_executor()
            assert hasattr(sys.modules["joblib"], "Parallel")
            executor.shutdown()

        sys.meta_path.insert(0, Slow())
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(start, [True, False]))
    """
    project.folder.mkdir()
    process = project.start(command=("-c", script))
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 0, errors
