"""On real runs, a method does not beat its own copy, and a true factor of two is found."""

from dataclasses import replace
from itertools import combinations, permutations

import pytest

import stochopt_bench as sb
from stochopt_bench.analysis import comparisons, verdicts
from stochopt_bench.analysis.study import Study
from stochopt_bench.optimizers import METHODS
from stochopt_bench.plugins.setups import Setup
from stochopt_bench.runner import packs

SETS = [
    {"dataset": "breast_cancer", "scale": "maxabs"},
    {"dataset": "digits_parity", "scale": "maxabs"},
    {"dataset": "diabetes", "intercept": True},
    {"dataset": "iris", "scale": "standardize"},
    {"dataset": "wine", "scale": "standardize"},
]
SHIFTS = (1, 0.7, 1.5)


def copy_of(name, shift):
    """The same method with another default step, and so with another grid."""
    method = METHODS[name]

    def step(setup):
        return shift * Setup(replace(setup.recipe, method=method), {})["step"]

    return replace(method, name=f"{name} x{shift}", defaults={**method.defaults, "step": step})


def run(folder, optimizers, problems, **keys):
    suite = {"epochs": 15, "checkpoints": 3, "problems": problems, "optimizers": optimizers}
    with pytest.MonkeyPatch.context() as patch:  # so that every method has its neighbours
        patch.setattr(packs, "has_spare_lanes", lambda setup: True)
        return sb.run(suite | keys, folder, jobs=1, progress=False).experiment


def winners(experiment, pairs):
    """The winner, or None, in the report of each pair of labels on each problem alone.

    Where methods mix, a run adds the neighbours only if the verdict is unconfirmed without them.
    """
    mixing = experiment.methods.query("method.str.match('sgd|saga')")["optimizer"]
    frames = {name: getattr(experiment, name) for name in ("runs", "traces")}
    kept = {
        name: frame[(frame["phase"] != "neighbour") | ~frame["optimizer"].isin(mixing)]
        for name, frame in frames.items()
    }
    studies = Study(replace(experiment, **kept)), Study(experiment)
    for at_first, whole in zip(*(study.records for study in studies), strict=True):
        for pair in pairs:
            for problem in (at_first, whole):
                alone = replace(problem, methods=[m for m in problem.methods if m.label in pair])
                rivals = comparisons.compare([alone])[alone.name]
                if all(each.verdict != "unconfirmed" for each in rivals):
                    break
            judgement = verdicts.judge(alone, rivals)
            yield judgement.leaders[0] if judgement.outcome == "winner" else None


def label_pairs(names, pairing=combinations, shifts=SHIFTS):
    return [(f"{name} x{a}", f"{name} x{b}") for name in names for a, b in pairing(shifts, 2)]


def shrunk(experiment, labels, factor):
    traces = experiment.traces
    gaps = traces["suboptimality"]
    changed = traces["optimizer"].isin(labels) & (traces["grad_evals"] > 0)
    return replace(
        experiment, traces=traces.assign(suboptimality=gaps.mask(changed, gaps / factor))
    )


NAMES = ("sgd", "saga", "svrg", "adam")


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    methods = [copy_of(name, shift) for name in NAMES for shift in SHIFTS]
    return run(tmp_path_factory.mktemp("copies"), methods, SETS)


def test_at_most_5_percent_of_reports_name_a_winner_among_copies(copies):
    found = list(winners(copies, label_pairs(NAMES)))
    assert len(found) == 60
    assert sum(map(bool, found)) <= 3


def test_the_same_runs_would_give_false_winners_as_fixed_settings(copies):
    fixed = replace(copies, methods=copies.methods.assign(tuning="none"))
    assert sum(map(bool, winners(fixed, label_pairs(NAMES)))) >= 12


def test_about_90_percent_of_reports_find_halved_gaps(copies):
    found = []
    for shift in SHIFTS:
        better = [f"{name} x{shift}" for name in NAMES]
        pairs = [pair for pair in label_pairs(NAMES, permutations) if pair[0] in better]
        found += [winner in better for winner in winners(shrunk(copies, better, 2), pairs)]
    assert sum(found) >= 0.85 * len(found)


def test_at_most_5_percent_name_a_winner_among_copies_in_other_metrics(tmp_path):
    problems = [each | {"validation": 0.3} for each in (SETS[0], SETS[1], SETS[4])]
    names, found = ("sgd", "saga"), []
    methods = [copy_of(name, shift) for name in names for shift in SHIFTS]
    for metric in ("min_gradient_norm2", "validation_loss", "validation_accuracy"):
        experiment = run(tmp_path, methods, problems, epochs=8, tune_for=metric)
        found += winners(experiment, label_pairs(names))
    assert sum(map(bool, found)) <= 0.05 * len(found)


def test_at_most_5_percent_name_a_winner_at_the_default_budget(tmp_path):
    """On these sets, three tuning seeds often choose a step whose neighbour is better."""
    names, shifts = ("saga", "adam"), (1, 0.55, 0.8, 1.25)
    methods = [copy_of(name, shift) for name in names for shift in shifts]
    suite = {"problems": SETS[2:4], "optimizers": methods}
    experiment = sb.run(suite, tmp_path, jobs=1, progress=False).experiment
    found = list(winners(experiment, label_pairs(names, shifts=shifts)))
    assert sum(map(bool, found)) <= 0.05 * len(found)


def test_joint_searches_over_shifted_ranges_seldom_differ(tmp_path):
    names, others = (
        ("adam", "svrg"),
        ({"beta1": {"uniform": [0.5, 0.99]}}, {"period": {"log": [0.2, 4]}}),
    )
    methods = [
        {
            "name": name,
            "label": f"{name} x{k}",
            "search": {"step": {"log": [k / 300, 10 * k]}} | other,
        }
        for name, other in zip(names, others, strict=True)
        for k in SHIFTS
    ]
    experiment = run(tmp_path, methods, SETS[:4], epochs=10)
    assert sum(map(bool, winners(experiment, label_pairs(names)))) <= 1  # of 24
    better = ["adam x1", "svrg x1"]
    pairs = [pair for pair in label_pairs(names) if pair[0] in better]
    found = [winner in better for winner in winners(shrunk(experiment, better, 10), pairs)]
    assert sum(found) > len(found) / 2
