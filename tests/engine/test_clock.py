"""What a run's time includes, on a clock that moves only inside a chosen function."""

import itertools
import time

import pytest

from stochopt_bench.engine import clock
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.engine.linear.steps import step_kernel
from stochopt_bench.engine.start import start_run
from stochopt_bench.engine.stream import Stream
from stochopt_bench.lanes import kernel
from tests.engine.naive import SEED, make_problem, make_setup


@pytest.fixture
def takes_a_second(monkeypatch):
    calls = []
    counting = clock.Clock("calls", lambda: float(len(calls)), None)
    monkeypatch.setattr("stochopt_bench.engine.linear.pack.clock", lambda: counting)

    def slow_down(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: (calls.append(name), real(*args))[1])
        return calls

    return slow_down


def test_compilation_is_off_the_clock(takes_a_second):
    compiled = takes_a_second(kernel, "compiled")
    step_kernel.cache_clear()
    pack = Pack([make_setup(make_problem("dense"), "sgd")], SEED)
    pack.advance(steps=100)
    assert (len(compiled), pack.seconds) == (1, 0)


def test_batches_are_charged_as_they_are_used(takes_a_second):
    takes_a_second(Stream, "next_stretch")
    pack = Pack([make_setup(make_problem("dense", n=40), "sgd", epochs=100)], SEED)
    pack.advance(steps=1000)
    assert pack.seconds == pytest.approx(1000 / 4000)


@pytest.fixture
def fake_clocks(monkeypatch):
    """Each reading moves the wall clock by 1, and the CPU clocks by a tick at every fifth."""

    def install(tick):
        wall, cpu = itertools.count(), itertools.count()
        monkeypatch.setattr(time, "perf_counter", lambda: float(next(wall)))
        for name in ("thread_time", "process_time"):
            monkeypatch.setattr(time, name, lambda: next(cpu) // 5 * tick)
        clock.clock.cache_clear()

    yield install
    clock.clock.cache_clear()


@pytest.mark.parametrize("method", ["gd", "lbfgs"])
@pytest.mark.parametrize(("tick", "name"), [(1e-7, "CPU time"), (0.0156, "wall time")])
def test_compiled_and_numpy_methods_share_one_clock(fake_clocks, method, tick, name):
    fake_clocks(tick)
    run = start_run([make_setup(make_problem("dense"), method, epochs=100)], SEED)
    for steps in range(1, 20):  # up to 16 small steps of a generator share one reading
        run.advance(steps=steps)
    assert clock.clock().name == name
    assert run.seconds >= 1 if name == "wall time" else 0 < run.seconds < 1e-3
