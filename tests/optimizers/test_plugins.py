"""Plugins from each source, and what `check` and `run` say about real mistakes."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

import stochopt_bench as sb
from stochopt_bench.cli import main
from tests.engine.naive import make_problem, make_setup

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "extending.md").read_text("utf-8")
GUIDE += (ROOT / "docs" / "numpy-methods.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"```python\n# file: (\S+)\n(.*?)```", GUIDE, re.DOTALL))
HEAD = "import math, random\nimport numpy as np\nimport stochopt_bench as sb\n"


def rule(body, arguments="", inputs="w, g, step", mark="", mark_body="  #!"):
    return f"@sb.rule({arguments}){mark}\ndef mine({inputs}):\n    {body}{mark_body}"


def declared(arguments, inputs="w, g, m, step"):
    return rule("return w - step * g, m", arguments, inputs, "  #!", "")


def generator(*lines, mark="", inputs="oracle, w, step"):
    body = "\n".join(f"        {line}" for line in lines)
    return f"@sb.optimizer{mark}\ndef mine({inputs}):\n    while True:\n{body}"


STEP = "w = w - step * oracle.gradient(w)"
LOSS = (
    "@sb.loss(slope=lambda z, y: {}, task='regression', smoothness=1.0){}\ndef own(z, y):\n    {}"
)


def stateful(before, update, value):
    body = f"{update}\n    return w - step * g / {value}"
    return f"{before}\n" + rule(body, mark="  #!", mark_body=""), "Take `t`"


NONLOCAL = """
def counter(k=0):
    def count():
        nonlocal k
        k += 1
        return k
    return count
count = counter()"""

# The line to be named ends in #!
MISTAKES = {
    "if": (rule("return w - step if g > 0 else w + step"), "np.where"),
    "max": (rule("return w - step * max(g, -1)"), "np.maximum"),
    "math": (rule("return w - step * g / math.sqrt(1 + g * g)"), "np.sqrt"),
    "norm": (rule("return w - step * g / np.linalg.norm(g)"), "one number at a time"),
    "method": (rule("return w - step * g.clip(-1, 1)"), "one number at a time"),
    "index": (rule("return w - step * g[0]"), "@sb.optimizer"),
    "name": (rule("return w - step * sign(g)"), "Did you mean np.sign?"),
    "helper": (
        "def root(x):\n    return math.sqrt(x)  #!\n" + rule("return w - root(g)", mark_body=""),
        "np.sqrt",
    ),
    "state dropped": (rule("return w - m", "state=['m']", "w, g, m"), "return the new w, m"),
    "state undeclared": (rule("return w - m, m + g", inputs="w, g, m=0.0"), "state=[...]"),
    "no return": (rule("w -= step * g"), "returns 0 value"),
    "text": (rule("return 'w'"), "expected a number"),
    "misspelt input": (declared("state=['m']", "w, g, m, stepp"), "Did you mean 'step'"),
    "input with default": (declared("state=['m']", "w, g, m, step, mu=0.9"), "`mu` is an input"),
    "kwargs": (declared("state=['m']", "w, g, m, step, **more"), "can receive nothing"),
    "output": (declared("state=['m'], output='x'"), "unknown output 'x'"),
    "argument": (declared("states=['m']"), "Did you mean 'state'"),
    "positional": (declared("['m']"), "keyword arguments"),
    "unknown state": (declared("state=['v']"), "'v' is not one of the parameters"),
    "state order": (declared("state=['v', 'm']", "w, g, m, v"), "order of the parameters"),
    "default": (declared("state=['m'], defaults={'stepsize': 1}"), "Did you mean 'step'"),
    "knob": (declared("state=['m'], knob='beta'"), "unknown hyperparameter 'beta'"),
    "span": (declared("state=['m'], span=10"), "range to tune over"),
    "estimator": (declared("state=['m'], estimator='sagaa'"), "Did you mean 'saga'"),
    "rule yields": (rule("yield w - g", mark="  #!", mark_body=""), "Only an @sb.optimizer"),
    "rule draws": (rule("return w - step * g + np.random.normal()"), "draw only once"),
    "global": stateful("k = 0", "global k; k += 1", "k"),
    "late global": stateful("k = 0", "global k; k += 1", "(1 + k // 1000)"),
    "new global": stateful("", "global last; last = g", "2"),
    "nonlocal": stateful(NONLOCAL, "pass", "count()"),
    "attribute": stateful("class Clock: k = 0", "Clock.k += 1", "Clock.k"),
    "own attribute": (rule("mine.k = 1  #!\n    return w - step * g", mark_body=""), "Take `t`"),
    "list": stateful("seen = []", "seen.append(g)", "len(seen)"),
    "dict": stateful("kept = {'m': 0.0}", "kept['m'] += g * g", "(1 + kept['m'])"),
    "array": stateful("k = np.zeros(1)", "k[0] += 1", "k[0]"),
    "count": stateful("import itertools; k = itertools.count(1)", "pass", "next(k)"),
    "iterator": stateful("k = (1.0 for _ in range(99))", "pass", "next(k)"),
    "loss state": (
        "seen = []\n" + LOSS.format("z - y", "  #!", "seen.append(0); return (z - y) ** 2 / 2"),
        "outlives the call",
    ),
    "syntax": ("@sb.rule\ndef mine(w, g, step)  #!\n    return w", "SyntaxError"),
    "import": ("import no_such_package  #!", "No module named"),
    "return": (generator(STEP, "return w", mark="  #!"), "`yield w`"),
    "shape": (generator(STEP, "yield w[1:]  #!"), "must yield w, of shape"),
    "bare yield": (generator(STEP, "yield  #!"), "not None"),
    "query shape": (generator("yield oracle.gradient(w[1:])  #!"), "w has shape"),
    "rows": (generator("yield oracle.gradient(w, [0.5])  #!"), "only integers"),
    "row range": (generator("yield oracle.gradient(w, [oracle.n])  #!"), "out of bounds"),
    "oracle": (generator("yield oracle.grad(w)  #!"), "Did you mean 'gradient'"),
    "no query": (generator("yield w  #!"), "without querying"),
    "np.random": (generator(STEP, "yield w + np.random.rand()  #!"), "Take `rng`"),
    "random": (generator(STEP, "yield w + random.random()  #!"), "Take `rng`"),
    "unseeded": (generator("r = np.random.default_rng()  #!", STEP, "yield w"), "Take `rng`"),
    "shared": (
        "R = np.random.default_rng(0)\n" + generator(STEP, "yield w + R.random()  #!"),
        "Take `rng`",
    ),
    "clock": (
        "import time\n@sb.rule\ndef mine(w, g, step):\n    return w - step * g / time.time()  #!",
        "read this clock only once",
    ),
    "no terms": ("@sb.estimator\ndef mine(slope):\n    return slope  #!", "sb.Terms"),
    "never stores": (
        "@sb.estimator\ndef mine(slope, stored):\n    return sb.Terms(slope - stored)  #!",
        "Terms(stored=...)",
    ),
    "no refresh": (
        "@sb.estimator  #!\ndef mine(slope, anchor_slope):\n    return sb.Terms(slope)",
        "needs a refresh",
    ),
    "timing": (
        "@sb.estimator(refresh=sb.Refresh('befor'))  #!\ndef mine(slope):\n    return slope",
        "Did you mean 'before'",
    ),
    "schedule": (
        "@sb.schedule\ndef own(step, t):\n    return step / math.sqrt(t)  #!\n"
        + rule("return w - step * g", "schedule='own'", mark_body=""),
        "np.sqrt",
    ),
    "clash": (
        "@sb.schedule  #!\ndef own(step, beta=0.5):\n    return step * beta\n"
        + declared("state=['m'], schedule='own'", "w, g, m, step, beta=0.9"),
        "both have a hyperparameter `beta`",
    ),
    "slope": (
        LOSS.format("y - z", "  #!", "return (z - y) ** 2 / 2"),
        "not the value's derivative",
    ),
    "loss if": (LOSS.format("z - y", "", "return z if z > y else y  #!"), "np.where"),
}

# These run without an error, so only `check` can tell.
BAD_BEHAVIOUR = {
    "climbs": (rule("return w + step * g", mark="  #!", mark_body=""), "Is a sign wrong"),
    "stands still": (generator("oracle.gradient(w)", "yield w", mark="  #!"), "keep each new w"),
    "remembers": (
        "seen = []\n" + generator("seen.append(0)", STEP + " / len(seen)", "yield w", mark="  #!"),
        "two runs differ",
    ),
    "storage": (
        generator(STEP + " * oracle.problem.X.size / 2000", "yield w", mark="  #!"),
        "depends on the storage",
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def plant(source):
    """Writes the plugin, and says where its mistake is."""
    Path("mine.py").write_text(text := f"{HEAD}{source}\n")
    return f"mine.py, line {text[: text.index('#!')].count(chr(10)) + 1}: "


@pytest.mark.parametrize("case", MISTAKES | BAD_BEHAVIOUR)
def test_check_names_the_line(case):
    source, explanation = (MISTAKES | BAD_BEHAVIOUR)[case]
    place, result = plant(source), invoke("check", "mine.py")
    assert result.exit_code == 1
    assert place in result.output and explanation in result.output, result.output


# A generator's own mistakes show only in a worker process, which is slow to start.
IN_A_WORKER = ("bare yield", "query shape", "rows", "row range", "oracle", "no query")


@pytest.mark.parametrize(
    "case", [case for case in MISTAKES if case not in (*IN_A_WORKER, "loss state")]
)
def test_run_names_the_line(case):
    source, explanation = MISTAKES[case]
    place = plant(source)
    options = "--data diabetes --plugin mine.py --optimizer mine --seeds 1 --jobs 1 --no-report"
    result = invoke("run", *options.split())
    output = " ".join(result.output.split())
    assert result.exit_code == (1 if case == "shape" else 2)
    assert place in output and explanation in output, result.output


def test_nothing_to_check_is_bad_input():
    Path("mine.py").write_text(HEAD + "def mine(w, g):\n    return w - g\n")
    for name, reason in [("mine.py", "registers nothing"), ("absent.py", "no plugin file")]:
        result = invoke("check", name)
        assert result.exit_code == 2 and reason in result.output


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_guides_examples_are_short_and_pass(name):
    Path(name).write_text(EXAMPLES[name])
    result = invoke("check", name)
    assert result.exit_code == 0
    assert [line.split()[0] for line in result.output.splitlines()] == ["ok"] * 4
    assert len(EXAMPLES[name].splitlines()) <= 20


def test_an_undeclared_bias_is_noted():
    plant("@sb.estimator  #!\ndef mine(slope):\n    return sb.Terms(slope)")
    result = invoke("check", "mine.py")
    assert result.exit_code == 0 and "mine is biased" in result.output


def test_a_default_step_in_the_signature_counts():
    sb.rule(lambda w, g, step=0.125: w - step * g, name="mine")
    assert make_setup(make_problem("dense"), "mine")["step"] == 0.125


def test_files_entry_points_and_scripts_agree_on_two_workers():
    def renamed(prefix):
        source = EXAMPLES["signum.py"] + EXAMPLES["top_k.py"]
        return source.replace("def ", f"def {prefix}_")

    Path("own.py").write_text(renamed("file"))
    info = Path("site", "theirs-1.0.dist-info")
    info.mkdir(parents=True)
    Path("site", "theirs.py").write_text(renamed("installed"))
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[stochopt_bench.plugins]\ntheirs = theirs\n")
    script = renamed("script") + textwrap.dedent("""
        import sys
        sys.path.insert(0, "site")
        methods = [script_signum, "file_signum", "installed_signum"]
        methods += [script_top_k, "file_top_k", "installed_top_k"]
        suite = dict(epochs=2, seeds=2, plugins=["own.py"], problems=["diabetes"])
        suite["optimizers"] = [dict(name=each, step=1e-5) for each in methods]
        traces = sb.run(suite, jobs=2, progress=False).traces
        assert set(traces.status) == {"ok"}
        print(*traces.groupby("optimizer").objective.sum())
    """)
    # Code that is given with -c has no file, as in a notebook.
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{script}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    totals = done.stdout.split()
    assert len(totals) == 6 and len(set(totals[::2])) == len(set(totals[1::2])) == 1
    assert totals[0] != totals[1]


def test_bare_decorators_need_no_defaults():
    source = re.sub(r", defaults=.*", ")", EXAMPLES["signum.py"]) + textwrap.dedent("""
        @sb.optimizer
        def my_sgd(oracle, w, rng, step, batch_size=32):
            while True:
                w = w - step * oracle.gradient(w, rng.integers(oracle.n, size=batch_size))
                yield w
    """)
    Path("mine.py").write_text(source)
    result = invoke("check", "mine.py")
    assert result.exit_code == 0 and result.output.count("ok ") == 8
