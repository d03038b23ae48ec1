import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stochopt_bench.engine.recorder import EvaluationSpec
from stochopt_bench.outcome import Outcome
from stochopt_bench.runner.criterion import scoring_for
from stochopt_bench.runner.knob_search import first_values, next_values
from stochopt_bench.runner.scoring import Score
from stochopt_bench.runner.search import edge

SPAN = (2**-3, 2**8)
EVALUATION = EvaluationSpec((0, 10, 20), f_initial=1.0, f_star=0.0, floor=1e-15)


def search(quality):
    scores, values = {}, first_values(1.0, SPAN, 16)
    while values:
        scores |= {value: Score(0, 0, quality(value)) for value in values}
        values = next_values(scores, SPAN, 16)
    return scores


def score(*curves, tune_for="gap"):
    outcomes = [
        Outcome(
            "ok" if np.isfinite(curve[-1]) else "diverged", series={"objective": np.array(curve)}
        )
        for curve in curves
    ]
    return scoring_for(tune_for, EVALUATION).score(outcomes)


@given(st.floats(-7, 12))
def test_a_search_spends_its_allowance_and_finds_a_best_value_near_or_beyond_its_range(best):
    scores = search(lambda value: abs(np.log2(value) - best))
    assert len(scores) == 16
    assert edge(scores) == 0
    assert min(scores.values()).value < 0.3


@pytest.mark.parametrize(
    ("quality", "side"), [(np.log, -1), (np.negative, 1), (lambda _: np.inf, -1)]
)
def test_a_search_that_never_turns_stays_on_the_edge(quality, side):
    scores = search(quality)
    assert (len(scores), edge(scores)) == (16, side)


def test_a_search_tries_the_default_and_ends_on_a_plateau():
    scores = search(lambda value: 1 + 1 / value**2)
    assert 1.0 in scores
    assert edge(scores) == 0
    assert max(scores) < 1e5


def test_a_slow_start_is_no_plateau():
    scores = search(lambda value: 1 - 1e-9 * value)
    assert edge(scores) == 1


def test_methods_with_one_threshold_are_tuned_and_ranked_by_their_cost_to_it(run):
    methods = [{"name": name, "stop_gap": 1e-5} for name in ("saga", "svrg", "sag", "lbfgs")]
    results = run(*methods, epochs=80, seeds=9)
    costs = results.runs.query("phase == 'final'").groupby("optimizer")["cost"].median()
    assert results.summary["cost_to_stop"].tolist() == sorted(np.ceil(costs / 120) * 120)
    assert set(results.comparisons["metric"]) == {"cost_to_stop"}
    tried = results.runs.query("phase == 'tune' and optimizer == 'sag'").groupby("setting")
    arrive = tried["stop_reason"].agg(lambda reasons: (reasons == "gap").all())
    spent = tried["cost"].mean()[arrive]
    assert spent[results.methods.set_index("optimizer")["setting"]["sag"]] == spent.min()


def test_methods_that_stop_at_the_same_check_tie_whatever_their_batches(run):
    common = {"step": 0.1, "stop_gap": 0.5}
    results = run(
        *({"name": "saga", "batch_size": size} | common for size in (1, 7)), seeds=9, epochs=2
    )
    assert results.runs["cost"].nunique() == 2
    assert results.comparisons["verdict"].tolist() == ["tie"]


def test_an_easy_threshold_wins_no_tuning_rank(run):
    results = run({"name": "sgd", "stop_gap": 0.1}, "saga")
    assert results.methods["tuning_rank"].tolist() == [2, 1]


def test_a_plateau_under_a_threshold_is_no_edge(run):
    (row,) = run({"name": "adadelta", "stop_gap": 0.02}, epochs=40).summary.to_dict("records")
    assert (row["stopped"], row["on_edge"]) == (2, False)


def test_a_step_that_wins_on_one_seed_and_diverges_on_another_loses():
    assert score([1, 0.9, 0.8], [1, 0.9, 0.8]) < score([1, 1e-9, 1e-14], [1, 5, np.inf])


def test_ties_at_the_floor_go_to_the_first_to_reach_it():
    assert score([1, 1e-16, 9e-16]) < score([1, 1e-3, 0])


def test_tuning_for_a_target_prefers_the_quicker_run():
    quick, deep = [1, 1e-3, 1e-3], [1, 0.1, 1e-9]
    assert score(deep) < score(quick)
    assert score(quick, tune_for=1e-2) < score(deep, tune_for=1e-2)


def test_every_method_gets_the_same_tuning_budget_and_an_untuned_run(run):
    results = run("sgd", "saga", "adadelta", "gd")
    runs = results.runs.query("phase != 'neighbour'")
    counts = runs.groupby(["optimizer", "phase"]).size().unstack()
    assert counts.to_dict("index") == {
        name: {"tune": 16, "final": 1, "default": 1}
        if name == "gd"
        else {"tune": 48, "final": 2, "default": 2}
        for name in ("sgd", "saga", "adadelta", "gd")
    }
    tuned = (
        results.traces.query("phase == 'tune'").groupby("optimizer")[["step", "epsilon"]].nunique()
    )
    assert tuned.loc["adadelta"].tolist() == [1, 16]
    assert tuned.loc["saga", "step"] == 16
    untuned = results.traces.query("phase == 'default'").groupby("optimizer")["step"].first()
    L, L_max = results.problems.loc[0, ["L", "L_max"]]
    assert untuned[["gd", "sgd", "saga"]].tolist() == pytest.approx(
        [1 / L, 1 / (2 * L_max), 1 / (3 * L_max)]
    )


def test_the_winner_has_the_best_mean_log_gap_on_tuning_seeds_and_is_rerun_on_fresh_ones(run):
    results = run("sgd")
    last = results.traces.query("grad_evals == grad_evals.max()")
    tune, final = last.query("phase == 'tune'"), last.query("phase == 'final'")
    best = np.log(tune["suboptimality"]).groupby(tune["step"]).mean().idxmin()
    assert set(final["step"]) == {best} == set(results.summary["step"])
    assert not np.isclose(final["objective"].to_numpy()[:, None], tune["objective"], 1e-12, 0).any()


def test_given_values_run_exactly_and_an_edge_is_only_flagged(run):
    steps = [1.23456789e-4, 1e-5, 1e-6]
    results = run({"name": "saga", "step": steps, "batch_size": [1, 4]})
    tried = results.traces.query("phase == 'tune'")[["step", "batch_size"]].drop_duplicates()
    assert sorted(map(tuple, tried.to_numpy())) == sorted((s, b) for s in steps for b in (1, 4))
    assert set(results.traces["phase"]) == {"tune", "final"}
    assert results.methods["on_edge"].item()


def test_one_setting_or_a_method_without_a_knob_skips_tuning(run):
    assert set(run({"name": "sgd", "step": 0.1}, "dog").traces["phase"]) == {"final"}


def test_each_listed_batch_size_gets_its_own_search(run):
    traces = run({"name": "sgd", "batch_size": [1, 8]}).traces.query("phase == 'tune'")
    assert traces.groupby("batch_size")["step"].nunique().to_dict() == {1: 16, 8: 16}
