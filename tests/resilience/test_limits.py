import threading
import time

import pytest

import stochopt_bench as sb
from stochopt_bench.outcome import Outcome
from stochopt_bench.runner import progress
from stochopt_bench.runner.execution import memory, tasks
from stochopt_bench.runner.execution.workers import Finished, Workers

TALL = {"dataset": "synthetic-logistic", "options": {"n": 20_000, "d": 2}}
TABLE = 8 * 20_000  # SAGA's bytes for each lane


@pytest.mark.parametrize(
    ("keys", "lists", "message"),
    [
        ({}, {"step": range(1, 10**30)}, "runs, and the limit is"),
        ({"tuning_seeds": 1000}, {"step": range(1, 99), "batch_size": range(1, 99)}, "limit is"),
        ({"seeds": 100_000, "checkpoints": 100_000}, {"step": 0.1}, "TB of results"),
    ],
)
def test_an_absurd_grid_is_refused_before_the_data_is_read(tmp_path, keys, lists, message):
    suite = keys | {"problems": ["absent.csv"], "optimizers": [{"name": "sgd"} | lists]}
    with pytest.raises(sb.InputError, match=message):
        sb.run(suite, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_state_that_cannot_fit_is_refused(project, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: TABLE // 2)
    project.suite({"name": "saga", "step": 0.1}, problems=[TALL])
    with pytest.raises(sb.InputError, match=r"saga on .* needs 16\d kB .* only 80 kB is free"):
        project.run()
    assert not project.out.exists()


@pytest.mark.parametrize(("lanes_free", "widest"), [(6, 2), (1.4, 1)])
def test_packs_and_workers_shrink_to_fit(project, monkeypatch, same_numbers, lanes_free, widest):
    project.suite({"name": "saga", "step": [0.1, 0.2, 0.3, 0.4]}, problems=[TALL], epochs=10)
    roomy = project.run("roomy", jobs=2)
    running, seen, run, lock = [], [], tasks.Task.run, threading.Lock()

    def watched(task, interrupt):
        with lock:
            running.append(task.lanes)
            seen.append((task.lanes, sum(running)))
        time.sleep(0.05)
        outcomes = run(task, interrupt)
        running.remove(task.lanes)
        return outcomes

    monkeypatch.setattr(tasks.Task, "run", watched)
    monkeypatch.setattr(memory, "available", lambda: int(lanes_free * TABLE))
    same_numbers(project.run(jobs=2), roomy)
    assert max(lanes for lanes, _ in seen) == widest
    assert max(total for _, total in seen) <= lanes_free


def test_a_limit_on_any_enclosing_control_group_counts(tmp_path):
    (tmp_path / "membership").write_text("0::/job/step\n")
    for group, limit in [("job", "1000"), ("job/step", "max")]:
        (tmp_path / group).mkdir()
        (tmp_path / group / "memory.max").write_text(limit + "\n")
        (tmp_path / group / "memory.stat").write_text("anon 300\nfile 600\n")
    assert list(memory._group_allowances(tmp_path / "membership", tmp_path)) == [700]


def test_a_dry_run_writes_nothing_and_counts_the_cells_of_the_real_one(project):
    project.suite("svrg", "gd", {"name": "adam", "step": [1e-4, 0.1, 1e3]})
    forecast = project.run(dry_run=True)
    assert not project.out.exists()
    expected = dict(zip(forecast.methods["optimizer"], forecast.methods["to_run"], strict=True))
    assert project.run().runs.groupby("optimizer").size().to_dict() == expected
    project.suite("svrg", seeds=3)
    files = {path: path.stat().st_mtime_ns for path in project.out.rglob("*")}
    process = project.start("--dry-run")
    output = process.communicate()[0]
    assert process.returncode == 0
    assert "Cells: 28, of which 24 are stored and 4 are to run" in output
    assert "Memory: about" in output
    assert files == {path: path.stat().st_mtime_ns for path in project.out.rglob("*")}


@pytest.fixture
def priced(monkeypatch):
    """Each task reports a time that is known: SAGA's epochs take a second, and SGD's a tenth."""
    execute = Workers.execute

    def price(task):
        prepared = task.cells[0].prepared
        epochs = prepared.evaluation.checkpoints[-1] / prepared.problem.n
        return epochs * {"saga": 1.0, "sgd": 0.1}[task.recipes[0].method.name]

    def with_known_times(self, tasks):
        for finished in execute(self, tasks):
            yield finished and finished._replace(seconds=price(finished.task))

    monkeypatch.setattr(Workers, "execute", with_known_times)


@pytest.fixture
def estimates(monkeypatch):
    """After each task: its time, and what the progress bar expects to be left."""
    seen, note = [], progress.Progress.note

    def watched(self, finished):
        note(self, finished)
        seen.append((finished.seconds, self.seconds_left()))

    monkeypatch.setattr(progress.Progress, "note", watched)
    return seen


def test_a_dry_run_scales_its_pilots_to_the_whole_budget(project, priced):
    methods = [{"name": name, "step": 0.1} for name in ("saga", "sgd")]
    project.suite(*methods, epochs=10_000, seeds=5, metrics=["distance2_to_optimum"])
    forecast = project.run(dry_run=True)
    assert list(forecast.methods["seconds"]) == pytest.approx([50_000, 5_000])
    assert (forecast.seconds, forecast.unsolved) == (pytest.approx(55_000), 1)


def test_a_dry_run_does_not_scale_the_time_of_reaching_a_worker(project, monkeypatch):
    def execute(self, tasks):
        for task in tasks:
            prepared = task.cells[0].prepared
            epochs = prepared.evaluation.checkpoints[-1] / prepared.problem.n
            yield Finished(task, [Outcome("ok")], seconds=0.2 + 0.001 * epochs)

    monkeypatch.setattr(Workers, "execute", execute)
    project.suite({"name": "nesterov", "step": 0.1}, epochs=30)
    assert project.run(dry_run=True).seconds == pytest.approx(0.23)


def test_progress_weighs_each_method_by_its_measured_time(project, priced, estimates):
    project.suite(*({"name": name, "step": 0.1} for name in ("saga", "sgd")), epochs=2, seeds=6)
    project.run()
    times, left = zip(*estimates, strict=True)
    assert left[1:] == pytest.approx([sum(times[k + 1 :]) for k in range(1, 12)])


def test_the_dry_run_and_the_progress_bar_foresee_later_rounds(project, priced, estimates):
    project.suite("saga", seeds=20, tuning_seeds=3)
    forecast = project.run(dry_run=True)
    project.run()
    times, left = zip(*estimates, strict=True)
    assert forecast.seconds == pytest.approx(sum(times), rel=0.15)
    assert left[0] == pytest.approx(sum(times[1:]), rel=0.25)
    assert left[-1] == 0
