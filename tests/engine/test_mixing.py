"""Methods that share a pack have the bits that each has in a pack of its own."""

import numpy as np
import pytest

import stochopt_bench as sb
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.linear.plan import pack_key
from stochopt_bench.engine.stream import draw_batches
from stochopt_bench.plugins import loading
from stochopt_bench.plugins.recipe import Recipe
from stochopt_bench.plugins.setups import Setup
from tests.engine.naive import SEED, iterate, make_problem, make_setup

STEPS = 150


def ends(setups, lanes):
    pack = Pack(setups, SEED, lanes, alone=False)
    for pause in (1, STEPS // 3, STEPS):
        pack.advance(steps=pause)
    return [(pack.point(lane), pack.state_bytes_of(lane)) for lane in range(len(setups))]


def assert_same_as_apart(setups, lanes):
    assert len(set(map(pack_key, setups))) == 1
    for setup, (point, state) in zip(setups, ends(setups, lanes), strict=True):
        [(own_point, own_state)] = ends([setup], 1)
        np.testing.assert_array_equal(point, own_point)
        assert state == own_state


@pytest.mark.parametrize(
    ("storage", "size", "keys"),
    [
        ("dense", 1, {"d": 21}),
        ("dense", 1, {"d": 301, "intercept": True}),
        ("csr", 1, {"d": 21, "intercept": True, "start": 0.3}),
        ("dense", 6, {"d": 21}),
        ("csr", 6, {"d": 21}),
        ("dense", 1, {"loss": "softmax"}),
        ("csr", 1, {"loss": "softmax", "intercept": True}),
    ],
)
def test_sgd_sag_and_saga_in_one_pack(storage, size, keys):
    problem = make_problem(storage, **keys)
    given = {"batch_size": size} | ({"sampler": "distinct"} if size > 1 else {})
    setups = [make_setup(problem, name, **given) for name in ("sgd", "saga", "sag")]
    assert_same_as_apart(setups, lanes=4)
    for setup, (point, _) in zip(setups, ends(setups, 4), strict=True):
        np.testing.assert_allclose(point, iterate(setup, STEPS)[0], rtol=1e-10, atol=1e-11)


def test_a_users_estimator_mixes_and_a_diverging_lane_harms_no_other():
    problem = make_problem("csr", loss="squared")
    with loading.scope([]):

        @sb.estimator
        def biased(slope, stored, weight, n, theta=2.0):
            change = slope - stored
            return sb.Terms(weight * change / theta, mean=change / n, stored=slope)

        recipe = Recipe.compose(biased, problem, 100 * problem.n, {})
    setups = [Setup(recipe, {"theta": 3.0}), Setup(recipe, {}), make_setup(problem, "sgd")]
    wild = make_setup(problem, "saga", step=1e30)
    assert_same_as_apart(setups, lanes=4)
    *beside_wild, (blown, _) = ends([*setups, wild], 4)
    assert not np.isfinite(blown).all()
    np.testing.assert_array_equal([x for x, _ in beside_wild], [x for x, _ in ends(setups, 4)])


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("svrg", {}),
        ("svrg-cached", {}),
        ("momentum", {"batch_size": 1}),
        ("saga", {"table": "full"}),
        ("saga", {"stop_gap": 1e-3}),
        ("sgd", {"batch_size": 2}),
        ("sgd", {"sampler": "reshuffled"}),
        ("sgd", {"schedule": "1/sqrt(t)"}),
    ],
)
def test_others_keep_packs_of_their_own(name, given):
    problem = make_problem("dense")
    assert pack_key(make_setup(problem, name, **given)) != pack_key(make_setup(problem, "saga"))


def test_larger_batches_of_distinct_rows_are_not_those_with_replacement():
    problem = make_problem("dense")
    for size, same in ((1, True), (3, False)):
        sgd, saga = (make_setup(problem, name, batch_size=size) for name in ("sgd", "saga"))
        rows = [next(draw_batches(setup, SEED)).rows for setup in (sgd, saga)]
        assert np.array_equal(*rows) == (pack_key(sgd) == pack_key(saga)) == same


def test_a_hyperparameter_named_table_is_not_taken_for_sagas():
    problem = make_problem("dense")
    with loading.scope([]):

        @sb.schedule
        def looked_up(step, table="short"):
            return step * {"short": 0.5, "long": 1.0}[table]

        @sb.estimator
        def scaled(slope, weight, table=2.0):
            return sb.Terms(table * weight * slope)

        short, long = (
            make_setup(problem, "sgd", schedule=looked_up, table=each) for each in ("short", "long")
        )
        own = Setup(Recipe.compose(scaled, problem, 100 * problem.n, {}), {})
    assert pack_key(short) != pack_key(long)
    assert pack_key(own) != pack_key(make_setup(problem, "saga"))
