from decimal import Decimal
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stochopt_bench.lanes import NotTraceable, Program, rarely
from stochopt_bench.lanes.kernel import Call, Kernel

SPECIAL = [0.0, -1.0, 1.0, np.inf, -np.inf, np.nan, 1e-320, 800.0, 1.7e308, -1 + 1e-16, 0.42, -0.3]
NUMBERS = (
    st.floats() | st.integers(-20, 20).map(float) | st.sampled_from([0.1, -708.9, 709.6, 1e160])
)
FORMULAS = {
    "exp": lambda x, y: np.exp(x),
    "expm1": lambda x, y: np.expm1(x),
    "log": lambda x, y: np.log(x),
    "log1p": lambda x, y: np.log1p(x),
    "tanh": lambda x, y: np.tanh(x),
    "softplus": lambda x, y: np.logaddexp(0.0, x),
    "sign": lambda x, y: np.sign(x),
    "maximum": lambda x, y: np.maximum(x, y),
    "minimum of a constant": lambda x, y: np.minimum(0.5, x),
    "clip": lambda x, y: np.clip(x, -1, 2),
    "small powers": lambda x, y: abs(x) ** 1.5 + y**-2,
    "logic": lambda x, y: np.where((x > 0) & ~(y >= 1) | (x == y), x, -y),
    "comparison as a number": lambda x, y: (x > y) * 3 - 1,
    "numpy scalar on the left": lambda x, y: np.float64(2) * x - np.int64(1) / y,
    "power": lambda x, y: x**y,
    "high power": lambda x, y: x**18 + 2**y,
    "floor division": lambda x, y: x // y,
    "remainder": lambda x, y: x % y,
    "numbers on the left": lambda x, y: 10 // x + 5 % y,
    "hypot": lambda x, y: np.hypot(x, y),
    "logaddexp": lambda x, y: np.logaddexp(-abs(x) - 1, -abs(y) - 1),
    "clip between values": lambda x, y: np.clip(x, y, 2 * y),
    "truth": lambda x, y: np.logical_not(x) + 2.0 * np.logical_and(x, y) + 4 * np.logical_or(x, 0),
    "tests of a number": lambda x, y: np.where(np.isnan(x) ^ np.isfinite(y), x, y),
    "arithmetic": lambda x, y: (x + y) * (x - y) / -y,
    "roots": lambda x, y: np.sqrt(x) + np.square(y) + x**-0.5,
    "rounding": lambda x, y: np.floor(x) + np.copysign(np.ceil(y), x),
    "waves": lambda x, y: np.sin(x) * np.cos(y),
    "rarely": lambda x, y: rarely(x > 3, lambda: y * y, x),
}


@cache
def compiled(formula, width):
    program = Program(width)
    a, b, out = (program.buffer(name, ("size",)) for name in ("a", "b", "out"))
    for k in program.range(0, program.integer("size"), width):
        out.store(k, program.number(formula(a.load(k, width), b.load(k, width))))
    call = Call(Kernel(program))

    def apply(x, y):
        result = np.zeros(len(x))
        call.update({"a": x, "b": y, "out": result, "size": len(x)})
        call()
        return result

    return apply


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_formulas_agree_with_numpy_and_have_the_same_bits_at_every_width(formula):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 4000)) * 10.0 ** rng.uniform(-12, 2, (2, 4000))
    x, y = np.r_[x, np.repeat(SPECIAL, 12)], np.r_[y, np.tile(SPECIAL, 12)]
    narrow, wide = compiled(formula, 1)(x, y), compiled(formula, 16)(x, y)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(narrow, formula(x, y), rtol=1e-15, atol=1e-300)
    np.testing.assert_array_equal(narrow, wide)


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
@settings(max_examples=25)
@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=8, max_size=8))
def test_any_floats_give_what_numpy_gives(formula, pairs):
    x, y = np.array(pairs).T
    with np.errstate(all="ignore"):
        expected = formula(x, y)
    np.testing.assert_allclose(compiled(formula, 1)(x, y), expected, rtol=2e-15, atol=1e-307)


def test_exp_is_within_two_units_and_leans_to_neither_side():
    x = np.random.default_rng(0).uniform(-1, 1, 6000) * np.repeat([1, 30, 700], 2000)
    found = compiled(FORMULAS["exp"], 16)(x, x)
    errors = [float(Decimal(b) / Decimal(a).exp() - 1) for a, b in zip(x, found, strict=True)]
    assert np.abs(errors).max() < 4.5e-16
    assert abs(np.mean(errors)) < 1e-17  # which a mean over rows would not average away


def test_powers_that_a_float_can_hold_are_exact(power):
    pairs = [(b, k) for b in range(-40, 41) for k in range(54) if abs(b) ** k < 2**53]
    pairs += [(2.0, k) for k in range(-1074, 1024)] + [(b * b, 0.5) for b in range(999)]
    bases, exponents = np.array(pairs, float).T
    np.testing.assert_array_equal(power(bases, exponents), [b**k for b, k in pairs])


def test_float32_stays_float32():
    program = Program(1)
    x = program.buffer("x", (8,), np.float32)
    result = np.exp(x.load(0, 8)) * program.real("factor") + 0.1
    x.store(0, result)
    call, values = Call(Kernel(program)), np.linspace(-3, 3, 8, dtype=np.float32)
    expected = np.exp(values) * 0.3 + 0.1
    call.update({"x": values, "factor": 0.3})
    call()
    assert str(result.element) == "float"
    np.testing.assert_allclose(values, expected, rtol=3e-7)


def test_a_kernel_refuses_arguments_that_are_missing_short_or_copied():
    program = Program(1)
    program.buffer("out", ("size", 2)).store(0, program.real("number"))
    call = Call(Kernel(program))
    call.update({"out": np.zeros(4), "size": 2})
    with pytest.raises(TypeError, match=r"\['number'\] unbound"):
        call()
    call.update({"number": 1.0, "size": 3})
    with pytest.raises(TypeError, match=r"not \(3, 2\)"):
        call()
    with pytest.raises(TypeError, match="is written to"):
        call["out"] = np.zeros(12)[::2]


@pytest.fixture(scope="module")
def power():
    return compiled(lambda x, y: x**y, 1)


@pytest.mark.parametrize(("classes", "lanes"), [(3, 1), (7, 2), (20, 1), (4, 8)])
def test_sums_over_classes_keep_lanes_apart(classes, lanes):
    program = Program(lanes)
    z = program.buffer("z", (classes, lanes)).load(0, classes * lanes)
    shifted = z - z.max(axis=-1, keepdims=True)
    program.buffer("out", (lanes,)).store(0, shifted.sum(axis=-1, keepdims=True))
    values, out = np.random.default_rng(0).normal(size=(classes, lanes)), np.zeros(lanes)
    call = Call(Kernel(program))
    call.update({"z": values, "out": out})
    call()
    np.testing.assert_allclose(out, (values - values.max(axis=0)).sum(axis=0))


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        (lambda x: x if x > 0 else -x, "np.where"),
        (lambda x: float(x), "np.sqrt"),
        (lambda x: x[0], "one number at a time"),
        (lambda x: np.linalg.norm(x), "np.norm cannot be compiled"),
        (lambda x: x + np.ones(3), "expected a number"),
    ],
)
def test_what_cannot_be_traced_says_what_to_do(formula, advice):
    with pytest.raises(NotTraceable, match=advice):
        formula(Program(8).per_lane("x"))
