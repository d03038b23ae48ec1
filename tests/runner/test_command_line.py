import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import stochopt_bench as sb
from stochopt_bench.cli import main

SUITE = """epochs = 2
seeds = 2
[[problems]]
dataset = "synthetic-logistic"
[[optimizers]]
name = "adam"
step = 0.1
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def assert_refused(result, tmp_path, *words):
    assert (result.exit_code, result.stdout) == (2, "")
    assert all(word in result.stderr for word in words), result.stderr
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("epochs", "epocs", ["'epocs'", "Did you mean 'epochs'"]),
        ("epochs", "Epochs", ["'Epochs'", "Did you mean 'epochs'"]),
        ("epochs = 2", "epochs = -1", ["epochs = -1", "greater than 0"]),
        ("epochs = 2", "epochs = nan", ["epochs = nan"]),
        ("epochs = 2", "epochs = 1e-9", ["less than one row"]),
        ("epochs = 2", "epochs = ", ["line 1"]),
        ("epochs = 2", "tune_for = 'gaps'", ["tune_for", "'gap'"]),
        ("seeds = 2", "seeds = [1, 2]", ["seeds", "integer"]),
        ("seeds = 2", "seeds = true", ["seeds", "integer"]),
        ("seeds = 2", "plugins = ['absent.py']", ["absent.py"]),
        ("dataset", "datset", ["problem 1", "Did you mean 'dataset'"]),
        ("synthetic-logistic", "breast_canser", ["Did you mean 'breast_cancer'"]),
        ("[[optimizers]]", "loss = 'logistc'\n[[optimizers]]", ["Did you mean 'logistic'"]),
        ("[[optimizers]]", "l2 = -1\n[[optimizers]]", ["l2"]),
        ("[[optimizers]]", "[[optimisers]]", ["Did you mean 'optimizers'"]),
        ("[[problems]]", "[problems]", ["problems", "[[problems]]"]),
        ("name =", "nmae =", ["'name' is missing", "'nmae'"]),
        ("adam", "adma", ["Did you mean 'adam'"]),
        ("step =", "stpe =", ["Did you mean 'step'"]),
        ("step =", "lr =", ["'lr'", "step"]),
        ("0.1", "[0.1, 0]", ["step = 0", "greater than 0"]),
        ("0.1", "[]", ["step", "empty"]),
        ("0.1", "'fast'", ["step = 'fast'", "number"]),
        ("0.1", "inf", ["step = inf", "finite"]),
        ("0.1", "0.1\nbeta1 = 1", ["beta1 = 1", "less than 1"]),
        ("0.1", "0.1\nbatch_size = 2.5", ["batch_size", "integer"]),
        ("0.1", "0.1\nestimator = 'svgr'", ["Did you mean 'svrg'"]),
        ("0.1", "0.1\nschedule = 'cosin'", ["Did you mean 'cosine'"]),
        ("0.1", "0.1\nepochs = 5", ["'epochs'", "above the first"]),
        ("0.1", "0.1\n[[optimizers]]\nname = 'adam'\nstep = 0.1", ["`label`"]),
    ],
)
def test_a_mistake_in_a_suite_is_named_before_any_work(command, tmp_path, right, wrong, words):
    (tmp_path / "mine.toml").write_text(SUITE.replace(right, wrong))
    assert_refused(command("run", "mine.toml"), tmp_path, *words)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("run", "--data"),
        ("run quikstart", "Did you mean 'quickstart'"),
        ("run absent.toml", "absent.toml"),
        ("run quickstart --data iris", "either"),
        ("run quickstart --loss squared", "--loss"),
        ("run quickstart --jobs 0", "jobs"),
        ("run --data breast_cancer --optimizer sagaa", "Did you mean 'saga'"),
        ("run --data breast_cancer --optimizer sag --l1 0.1", "biased"),
        ("inspect iris --loss logistic", "softmax"),
        ("report nowhere", "nowhere"),
        ("list optimisers", "Did you mean 'optimizers'"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(command, tmp_path, line, word):
    assert_refused(command(*line.split()), tmp_path, word)


def test_a_suite_saved_on_windows_gives_the_same_results(command, tmp_path):
    (tmp_path / "clean.toml").write_text(SUITE)
    typed = SUITE.replace('"adam"', '"Adam "').replace("\n", "\r\n\r\n")
    (tmp_path / "typed.toml").write_bytes(typed.encode("utf-8-sig"))
    for name in ("clean", "typed"):
        assert command("run", f"{name}.toml", "--no-report").exit_code == 0
    clean, typed = (sb.load(tmp_path / "reports" / name).traces for name in ("clean", "typed"))
    assert clean[["optimizer", "objective"]].equals(typed[["optimizer", "objective"]])


def test_run_prints_the_table_and_report_draws_it_again(command, tmp_path):
    result = command(
        "run", "--data", "synthetic-logistic", "--epochs", "3", "--seeds", "2", "--no-report"
    )
    folder = tmp_path / "reports" / "synthetic-logistic"
    assert all(name in result.stdout for name in ("gd", "sgd", "sag", "saga", "svrg"))
    assert not (folder / "report.html").exists()
    assert command("report", str(folder)).exit_code == 0
    assert "saga" in (folder / "report.html").read_text("utf-8").lower()


def test_the_usual_optimizers_skip_what_does_not_apply(command, tmp_path):
    line = "run --data synthetic-logistic --l1 0.01 --epochs 1 --seeds 1 --no-report --out here"
    assert command(*line.split()).exit_code == 0
    methods = sb.load(tmp_path / "here").methods
    assert methods.query("status != 'ok'")["optimizer"].tolist() == ["sag"]


@pytest.mark.parametrize(
    ("kind", "name"), [("optimizers", "saga"), ("datasets", "a9a"), ("suites", "quickstart")]
)
def test_lists(command, kind, name):
    assert name in [entry["name"] for entry in json.loads(command("list", kind, "--json").stdout)]
    assert name in command("list", kind).stdout


def test_inspect_gives_the_published_optimum(command, real_data):
    facts = json.loads(command("inspect", str(real_data / "a9a"), "--json").stdout)
    assert (facts["n"], facts["d"], facts["nnz"]) == (32561, 123, 451592)
    assert facts["L_max"] == pytest.approx(14 / 4 + 1 / 32561)
    assert facts["f_star"] == pytest.approx(0.32337958246484583, abs=1e-12)
    assert 0 <= facts["f_star_gap"] < 1e-14


@pytest.mark.parametrize("words", [["--help"], ["list", "suites"]])
def test_quick_commands_import_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "stochopt_bench", *words]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imported
    assert "numpy" not in imported


def test_a_run_without_a_report_imports_nothing_slow_that_it_does_not_need(tmp_path):
    (tmp_path / "rows.svm").write_text("1 1:1 2:3\n-1 1:2\n1 2:1\n-1 1:3 2:1\n")
    words = ["run", "--data", "rows.svm", "--optimizer", "saga", "--epochs", "1", "--no-report"]
    command = [sys.executable, "-X", "importtime", "-m", "stochopt_bench", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "llvmlite" in imported
    assert not imported & {"numba", "matplotlib", "sklearn", "scipy.stats", "numpy.f2py.f2py2e"}
