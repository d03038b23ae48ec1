"""Drawing in a second process."""

import joblib
import psutil
import pytest

import stochopt_bench as sb
from stochopt_bench.report.charts import drawing, export
from stochopt_bench.report.charts.model import Chart, Order, Panel
from stochopt_bench.report.charts.scale import Scale
from tests.analysis.simulation import Method, simulate


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


def painters():
    children = psutil.Process().children()
    return [each for each in children if drawing.__name__ in each.cmdline()]


def orders(title="A panel"):
    axis = Scale("", 0, 1)
    return [Order(Chart([Panel(title, axis, axis)]), ["png"])]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_second_process_makes_the_same_files(tmp_path, monkeypatch):
    methods = [Method("a", rate=0.1), Method("b", rate=0.2)]
    results = sb.Results(simulate(methods, ["p"], seeds=8, checkpoints=5, measures=["test"]), None)
    results.report(tmp_path / "here", svg=True)
    monkeypatch.delattr(export, "export")  # so that this process cannot have drawn them
    with drawing.in_second_process():
        results.report(tmp_path / "there", svg=True)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
    assert painters() == []


def test_its_warnings_reach_the_user(monkeypatch):
    monkeypatch.delattr(export, "export")
    with drawing.in_second_process(), pytest.warns(UserWarning, match="missing from font"):
        drawing.start(orders("\N{THAI CHARACTER KO KAI}\N{OL CHIKI LETTER LA}"), None)()


def test_charts_are_drawn_here_if_it_dies():
    with drawing.in_second_process():
        (painter,) = painters()
        painter.kill()
        assert drawing.start(orders(), None)() == export.export(orders())


def test_it_ends_with_a_run_that_fails():
    with pytest.raises(ZeroDivisionError), drawing.in_second_process():
        (painter,) = painters()
        raise ZeroDivisionError
    assert not painter.is_running()


def test_one_job_starts_none():
    with drawing.in_second_process(jobs=1):
        assert painters() == []
