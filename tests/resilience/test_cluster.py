import os
import socket

import numpy as np
import psutil
import pytest

import stochopt_bench as sb
from stochopt_bench.runner.execution.process_pool import process_pool

distributed = pytest.importorskip("distributed")

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def travelling(project):
    """Its helper is in no folder that a worker searches."""
    project.write("helper.py", "def halve(x):\n    return x / 2")
    project.plugin("""
        @sb.optimizer
        def remote(oracle, w, rng, step):
            from helper import halve
            log(os.getppid())
            time.sleep(0.05)
            yield from descend(oracle, w, rng, halve(step))

        @sb.rule
        def signed(w, g, step):
            return w - step * np.sign(g)
    """)
    steps = {"step": [0.1, 0.2]}
    project.suite("saga", {"name": "remote"} | steps, {"name": "signed"} | steps, seeds=12)
    return project


def test_data_and_plugins_reach_each_worker_once(travelling, client, same_numbers):
    def arrivals(dask_worker):
        return [key for each in dask_worker.transfer_incoming_log for key in each["keys"]]

    same_numbers(travelling.run(scheduler=client), travelling.run("local"))
    assert {int(parent) for _, parent in travelling.calls()} >= set(client.run(os.getpid).values())
    received = client.run(arrivals).values()
    assert any(received)
    assert all(len(keys) == len(set(keys)) for keys in received)
    assert client.amm.running()


def test_workers_keep_no_copy_of_the_data(client, tmp_path):
    def copies():
        folder = process_pool()._folder
        return folder and list(folder.glob("*.npy"))

    X = np.random.default_rng(0).normal(size=(3000, 50))  # large enough to be shared by a file
    suite = {"problems": [{"dataset": (X, np.sign(X[:, 0]))}], "optimizers": ["lbfgs"]}
    sb.run(suite | {"epochs": 2, "seeds": 1}, tmp_path, scheduler=client, progress=False)
    found = list(client.run(copies).values())
    assert [] in found
    assert not any(found)


def test_products_with_dense_data_have_the_same_bits_on_a_worker(client, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 110))
    problem = {"dataset": (X, np.sign(X[:, 0])), "intercept": True}
    suite = {"problems": [problem], "optimizers": ["sgd", "sag", "saga"], "epochs": 8, "seeds": 4}
    there = sb.run(suite, tmp_path / "there", scheduler=client, progress=False).traces
    here = sb.run(suite, tmp_path / "here", progress=False).traces
    assert here["variance"].notna().any()
    np.testing.assert_array_equal(there[["objective", "variance"]], here[["objective", "variance"]])


def test_a_killed_worker_changes_no_number(travelling, client, same_numbers, wait_for, have_ended):
    local = travelling.run("local")
    calls = len(travelling.calls())
    process = travelling.start("--scheduler", client.scheduler.address)
    wait_for(lambda: len(travelling.calls()) > calls + 4 or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    victim = psutil.Process(int(travelling.calls()[-1][1]))
    assert victim.pid in client.run(os.getpid).values()
    family = victim.children(recursive=True)
    victim.kill()
    assert process.poll() is None
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 0, errors
    same_numbers(sb.load(travelling.out), local)
    wait_for(lambda: have_ended(family))


def test_a_crash_on_a_worker_fails_one_cell_and_spares_the_worker(project, client):
    project.plugin("""
        @sb.optimizer
        def fragile(oracle, w, rng, step):
            if step == 0.2:
                os.abort()
            yield from descend(oracle, w, rng, step)
    """)
    project.suite({"name": "fragile", "step": [0.1, 0.2]})
    client.wait_for_workers(2)
    workers = client.run(os.getpid)
    assert list(project.run(scheduler=client).runs["status"]) == ["ok", "failed", "ok", "ok"]
    assert client.run(os.getpid) == workers


def test_ctrl_c_frees_the_cluster(project, client, wait_for):
    def busy():
        return any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())

    project.suite({"name": "sgd", "step": 0.1}, epochs=10**9, seeds=9)
    process = project.start("--scheduler", client.scheduler.address)
    wait_for(busy)
    process.send_signal(2)
    assert process.wait(60) == 130
    wait_for(lambda: not busy())


def test_a_version_mismatch_is_refused_before_anything_is_written(project, client):
    def pretend(version):
        import stochopt_bench

        stochopt_bench.__version__ = version

    project.suite("saga")
    client.run(pretend, "0.0.1")
    try:
        with pytest.raises(sb.InputError, match=r"mismatch.*stochopt_bench is 0\.0\.1 there"):
            project.run(scheduler=client)
    finally:
        client.run(pretend, sb.__version__)
    assert not project.out.exists()


def test_an_unreachable_scheduler_is_reported(project, monkeypatch):
    monkeypatch.setattr("stochopt_bench.runner.execution.cluster._CONNECT_SECONDS", 0.2)
    project.suite("saga")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(sb.InputError, match=r"Cannot reach a Dask scheduler at tcp://127"):
            project.run(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_method_that_always_dies_is_given_up_on_a_cluster_too(project, client):
    project.plugin("""
        @sb.optimizer
        def doomed(oracle, w, rng, step):
            log()
            os._exit(1)
            yield w
    """)
    project.suite({"name": "doomed", "step": 0.1}, seeds=40)
    assert list(project.run(scheduler=client).runs["status"]) == ["failed"] * 40
    assert len(project.calls()) < 10


def test_an_empty_cluster_is_asked_for_workers_once_and_only_when_there_is_work(
    project, monkeypatch, caplog
):
    """An adaptive cluster would give up any that it had got before the reference solve."""
    from stochopt_bench.runner import problem_facts

    def solve(problem, **options):
        workers_while_solving.append(len(cluster.workers))
        return real_solve(problem, **options)

    real_solve, workers_while_solving = problem_facts.solve, []
    monkeypatch.setattr(problem_facts, "solve", solve)
    project.suite("saga")
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as own,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10_000)
        assert project.run(scheduler=own).experiment.complete
    assert workers_while_solving == [0]
    assert caplog.text.count("Waiting for a worker") == 1


MODELS = {
    "own": """
        @sb.model(start=lambda rng, data: rng.normal(size=data.X.shape[1]))
        def own(w, X, y):
            residual = X @ w - y
            return (residual**2).mean() / 2, X.T @ residual / len(y)
    """,
    "shallow": """
        from torch import nn

        def shallow(d, classes):
            return nn.Sequential(nn.Linear(d, 4), nn.Dropout(0.2), nn.Linear(4, classes))

        sb.torch_model(shallow)
    """,
    "mlp": "",
}


@pytest.mark.parametrize("model", MODELS)
def test_models_and_metrics_travel_too(project, client, same_numbers, model):
    if model == "shallow":
        pytest.importorskip("torch")
    metric = """
        @sb.metric(better="lower")
        def largest(w):
            return abs(w).max()
    """
    project.plugin(MODELS[model] + metric)
    problem = {"dataset": "synthetic-logistic", "options": {"n": 60, "d": 5}, "model": model}
    project.suite({"name": "sgd", "step": 0.01}, problems=[problem], metrics=["largest"], seeds=1)
    remote = project.run(scheduler=client)
    assert list(remote.runs["error"]) == [""]
    assert remote.traces["largest"].notna().all()
    same_numbers(remote, project.run("local"))
