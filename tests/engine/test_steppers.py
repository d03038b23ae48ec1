import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from stochopt_bench import data
from stochopt_bench.engine.compiled_run import Interrupted, interrupt_flag
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.problems import Problem
from tests.engine.naive import SEED, SLOPES, iterate, make_problem, make_setup

CORE = ["gd", "sgd", "sag", "saga", "svrg"]
STORAGES = ["dense", "csr"]


def assert_matches_naive(setups, steps, lanes=None, stepper=None):
    pack = Pack(setups, SEED, lanes or 1, alone=lanes is None)
    assert stepper in (None, pack.plan.stepper)
    for pause in (1, steps // 3, steps):
        pack.advance(steps=pause)
    for lane, setup in enumerate(setups):
        expected, cost = iterate(setup, steps)
        assert pack.cost == cost
        np.testing.assert_allclose(pack.point(lane), expected, rtol=1e-10, atol=1e-11)


def batched(name, size):
    return {} if name == "gd" else {"batch_size": size}


@pytest.mark.parametrize("lanes", [None, 16], ids=["alone", "packed"])
@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", CORE)
def test_iterates_match_naive_numpy(name, storage, size, lanes):
    base = make_setup(make_problem(storage, d=43), name, **batched(name, size))
    factors = [1, 0.1, 2] if lanes else [1]
    assert_matches_naive([base.at(step=base["step"] * f) for f in factors], 130, lanes)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize(
    ("name", "size", "l1"), [("saga", 1, 0), ("svrg", 5, 0), ("saga", 1, 0.02)]
)
def test_every_loss_with_an_intercept(name, size, l1, loss, storage):
    problem = make_problem(storage, loss=loss, intercept=True, l1=l1, start=0.3)
    base = make_setup(problem, name, batch_size=size)
    assert_matches_naive([base], 100)
    assert_matches_naive([base, base.at(step=base["step"] / 3)], 100, lanes=2)


@given(
    name=st.sampled_from(["sgd", "sag", "saga", "svrg"]),
    storage=st.sampled_from(STORAGES),
    d=st.integers(1, 70),
    l2=st.sampled_from([0.0, 1e-9, 0.1, 12.0]),
    size=st.sampled_from([1, 2, 9, 40]),
    seed=st.integers(0, 100),
)
def test_any_width_penalty_and_batch(name, storage, d, l2, size, seed):
    problem = make_problem(storage, d=d, l2=l2, seed=seed)
    assert_matches_naive([make_setup(problem, name, batch_size=size)], 50)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", ["sgd", "saga", "svrg"])
def test_the_scale_may_underflow_vanish_or_change_sign(name, storage):
    base = make_setup(make_problem(storage, l2=16.0, loss="logistic"), name)
    shrinking = [0.01, 0.5, 0.999, 1 - 1e-15, 1.0, 1.2]
    setups = [base.at(step=share / 16) for share in shrinking]
    assert_matches_naive(setups, 1200, lanes=8, stepper="lazy")


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("name", ["sgd", "sag", "saga", "svrg"])
def test_blocks_of_long_dense_rows_give_the_single_steps_through_every_rescaling(name, loss):
    problem = make_problem("dense", n=39, d=77, loss=loss, l2=16.0, intercept=True, start=0.1)
    base = make_setup(problem, name)
    setups = [base.at(step=share / 16) for share in (0.001, 0.01, 0.999, 1.0)]
    assert_matches_naive(setups, 203, lanes=4, stepper="lazy")
    together, apart = Pack(setups, SEED, 4, alone=False), Pack(setups[:1], SEED, 1, alone=False)
    for pack in (together, apart):
        pack.advance(steps=203)
    np.testing.assert_array_equal(together.point(0), apart.point(0))


@pytest.mark.parametrize("name", ["l-svrg", "svrg-cached"])
def test_blocks_end_at_a_refresh_of_any_timing(name):
    setup = make_setup(make_problem("dense", n=9, d=70), name)
    in_blocks, alone = Pack([setup], SEED, 1, alone=False), Pack([setup], SEED)
    for pack in (in_blocks, alone):
        pack.advance(steps=150)
    np.testing.assert_allclose(in_blocks.point(), alone.point(), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("lanes", [None, 4], ids=["alone", "packed"])
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(("l2", "l1"), [(0, 1e-3), (0.05, 1e-3), (1e-9, 8e-3), (11, 1e-4)])
@pytest.mark.parametrize("name", ["sgd", "saga", "svrg"])
def test_l1_catches_up_exactly_across_zero(name, l2, l1, size, lanes):
    start = np.random.default_rng(1).normal(size=301) / 10
    problem = make_problem("csr", d=300, density=0.008, l2=l2, l1=l1, intercept=True, start=start)
    base = make_setup(problem, name, batch_size=size)
    setups = [base.at(step=base["step"] * f) for f in ([1, 0.2, 1.5] if lanes else [1])]
    assert_matches_naive(setups, 250, lanes, stepper="proximal")


def test_l1_with_a_step_that_overshoots_zero():
    problem = make_problem("csr", d=300, density=0.008, l2=10.0, l1=1e-3)
    assert_matches_naive([make_setup(problem, "saga", step=0.12)], 100, stepper="sweep")


@pytest.mark.parametrize("d", [2**16, 2**16 + 1])
def test_rows_of_ones_and_the_last_column_of_each_index_type(d):
    X = sparse.random_array((20, d), density=5 / d, rng=0, format="lil")
    X[::3, -1] = 1.0
    problem = Problem.build(data.load(((X.tocsr() != 0) * 1.0, np.arange(20) % 2)))
    assert_matches_naive([make_setup(problem, "sgd")], 30, lanes=8)


def test_a_run_continues_across_stretches_of_the_stream():
    setup = make_setup(
        make_problem("dense"), "saga", epochs=1
    )  # a short budget draws few at a time
    assert_matches_naive([setup], 300)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("name", "size"), [("saga", 1), ("svrg", 6), ("adam", 1), ("sps", 4)])
def test_a_lane_has_the_same_bits_whatever_runs_beside_it(name, size, storage):
    base = make_setup(make_problem(storage, loss="squared", l2=0.5), name, batch_size=size)
    wild = [base.at(step=step) for step in (2.0, 1.9, 1e6, 1e300)]
    points = []
    for setups, lanes in [([base], 1), ([*wild, base], 8), ([wild[2], base], 16)]:
        pack = Pack(setups, SEED, lanes, alone=False)
        pack.advance(steps=700)
        points.append(pack.point(len(setups) - 1))
    assert np.isfinite(points[0]).all()
    np.testing.assert_array_equal(points[1:], [points[0]] * 2)


@pytest.mark.parametrize(
    ("name", "limit", "cost"), [("gd", 119, 80), ("svrg", 41, 0), ("svrg", 45, 44)]
)
def test_no_step_is_taken_that_the_limit_cannot_pay_for(name, limit, cost):
    pack = Pack([make_setup(make_problem("dense"), name)], SEED)
    pack.advance(limit)
    assert pack.cost == cost


def test_the_interrupt_flag_stops_an_endless_run():
    flag = interrupt_flag()
    flag[0] = 1
    with pytest.raises(Interrupted):
        Pack([make_setup(make_problem("dense"), "gd")], SEED, interrupt=flag).advance()


@pytest.mark.parametrize("lanes", [1, 2])
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("name", ["sps", "dog"])
def test_tracked_norms_match_swept_ones(name, loss, lanes):
    points = {}
    for storage in STORAGES:
        problem = make_problem(storage, d=30, density=0.2, loss=loss, l2=0.3, intercept=True)
        pack = Pack([make_setup(problem, name)], SEED, lanes, alone=lanes == 1)
        pack.advance(steps=50)
        pack.advance(steps=300)
        points[pack.plan.stepper] = pack.point()
    np.testing.assert_allclose(points["lazy-norms"], points["sweep"], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "size", "lanes"), [("logistic", 1, 1), ("logistic", 3, 4), ("softmax", 1, 4)]
)
def test_a_lazily_decaying_mean_matches_a_swept_one(loss, size, lanes):
    points = {}
    for storage in STORAGES:
        problem = make_problem(storage, d=61, density=0.1, loss=loss, l2=0.05, intercept=True)
        base = make_setup(problem, "storm", batch_size=size)
        setups = [base.at(rate=rate) for rate in (0.2, 1.0, 1e-3, 0.7)[:lanes]]
        pack = Pack(setups, SEED, lanes, alone=lanes == 1)
        for pause in (1, 50, 600):
            pack.advance(steps=pause)
        points[pack.plan.stepper] = [(pack.point(k), pack.read("mean", k)) for k in range(lanes)]
    np.testing.assert_allclose(points["lazy-decay"], points["sweep"], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(("loss", "l2"), [("logistic", 0.3), ("softmax", 1e-3), ("huber", 2.0)])
@pytest.mark.parametrize("name", ["sgd-averaged", "dog-averaged"])
def test_a_lazy_average_matches_a_swept_one(name, loss, l2, lanes):
    settings = [{"step": step, "radius": 0.6} for step in (0.1, 0.5, 1e-3, 30.0)]
    settings = settings if name == "sgd-averaged" else [{"power": p} for p in (8.0, 0.0, 1.0, 50.0)]
    points = {}
    for storage in STORAGES:
        problem = make_problem(storage, d=200, density=0.02, loss=loss, l2=l2, intercept=True)
        base = make_setup(problem, name, **settings[0])
        pack = Pack([base.at(**each) for each in settings[:lanes]], SEED, lanes, alone=lanes == 1)
        for pause in (1, 50, 600):
            pack.advance(steps=pause)
        points[pack.plan.stepper] = [(pack.point(k), pack.read("w", k)) for k in range(lanes)]
    np.testing.assert_allclose(points["lazy-average"], points["sweep"], rtol=1e-10, atol=1e-11)
