"""Takes a pack on small data through many checkpoints in one call, and then shows each in turn.

Threads hand the interpreter to one another at every call of a kernel. Where checkpoints are only
microseconds apart, that takes as long as the steps do, and a second core gains nothing.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from stochopt_bench.engine.compiled_run import NO_LIMIT, Interrupted
from stochopt_bench.engine.linear.pack import Pack
from stochopt_bench.lanes import Program
from stochopt_bench.lanes.kernel import Call, Kernel

_CHECKPOINTS_AHEAD = 16  # no more, since a lane goes on until it is seen to have diverged
_MOST_ENTRIES = 2**18  # of the data, read between two checkpoints
_MOST_WEIGHTS = 2**14  # in all lanes
_COUNTERS = ("cost", "t")


def run_ahead(pack: Pack, checkpoints: Sequence[int]) -> Iterator[None] | None:
    """Each `next` sets the pack's output, cost and steps to those of the next checkpoint.

    The rest of its state is further on, and `seconds` is not kept. None if the pack cannot gain.
    """
    return _in_turn(pack, checkpoints) if _gains(pack, checkpoints) else None


def _gains(pack: Pack, checkpoints: Sequence[int]) -> bool:
    """Whether its checkpoints are close, and it needs nothing but batches between them."""
    if pack.tries_steps or pack.plan.closed_form or "noise" in pack.call:
        return False
    X = pack.problem.X
    entries = checkpoints[-1] / len(checkpoints) * X.size / X.shape[0]
    return entries <= _MOST_ENTRIES and pack.output.size <= _MOST_WEIGHTS


@cache
def _kernel() -> Kernel:
    """Calls a step kernel with each limit, and copies its results, until it runs out of batches."""
    program = Program(1)
    limits, done = program.buffer("limits", ("count",), np.int64), program.counter("done")
    output, size = program.buffer("output", ("size",)), program.integer("size")
    points = program.buffer("points", ("count", "size"))
    counts = program.buffer("counts", ("count", len(_COUNTERS)), np.int64)
    names = "cost_limit", "position", "available", "interrupt", *_COUNTERS
    of_pack = {name: program.buffer(name, (1,), np.int64) for name in names}
    with program.loop() as leave_if:
        k = done.value
        leave_if(k >= program.integer("count"))
        of_pack["cost_limit"].store(0, limits[k])
        program.call("steps")
        leave_if(of_pack["interrupt"].poll(0) != 0)
        leave_if(of_pack["position"][0] >= of_pack["available"][0])
        for at in program.range(0, size):
            points.store(k * size + at, output[at])
        for place, name in enumerate(_COUNTERS):
            counts.store(k * len(_COUNTERS) + place, of_pack[name][0])
        done.value = k + 1
    return Kernel(program)


def _in_turn(pack: Pack, checkpoints: Sequence[int]) -> Iterator[None]:
    steps, call, output = pack.call, Call(_kernel()), pack.output
    steps.update({"cost_limit": 0, "step_limit": NO_LIMIT})
    points = np.empty((_CHECKPOINTS_AHEAD, *output.shape))
    counts = np.empty((_CHECKPOINTS_AHEAD, len(_COUNTERS)), np.int64)
    call.update({"output": output, "size": output.size, "points": points, "counts": counts})
    call.update({name: steps.slot(name) for name in ("cost_limit", "position", *_COUNTERS)})
    call["available"] = steps.slot("available") if pack.stream else [NO_LIMIT]
    call["interrupt"] = pack.interrupt
    call.link("steps", steps)
    for first in range(0, len(checkpoints), _CHECKPOINTS_AHEAD):
        limits = checkpoints[first : first + _CHECKPOINTS_AHEAD]
        call.update({"limits": limits, "count": len(limits), "done": 0})
        call()
        while call["done"] < len(limits):
            if pack.interrupt[0]:
                raise Interrupted
            pack.next_stretch()
            steps.check()
            call()
        # The last of these puts back what the kernel left, from where it goes on.
        for point, counted in zip(points, counts[: len(limits)].tolist(), strict=False):
            output[...] = point
            steps["cost"], steps["t"] = counted
            yield
