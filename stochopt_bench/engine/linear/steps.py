"""The step loop on a linear model."""

from functools import lru_cache

from stochopt_bench.engine.linear.batch import Batch
from stochopt_bench.engine.linear.catch_up import CatchUpStepper
from stochopt_bench.engine.linear.lazy import LazyStepper
from stochopt_bench.engine.linear.lazy_average import LazyAverageStepper
from stochopt_bench.engine.linear.lazy_blocks import LazyBlockStepper
from stochopt_bench.engine.linear.lazy_decay import LazyDecayStepper
from stochopt_bench.engine.linear.lazy_norms import LazyNormsStepper
from stochopt_bench.engine.linear.line import BatchLine
from stochopt_bench.engine.linear.plan import LinearPlan, StepperName
from stochopt_bench.engine.linear.snapshots import take_snapshots
from stochopt_bench.engine.linear.stepper import Stepper
from stochopt_bench.engine.linear.sweep import SweepStepper
from stochopt_bench.engine.linear.traced_estimator import TracedEstimator
from stochopt_bench.engine.loop import StepLoop
from stochopt_bench.engine.stages import Step
from stochopt_bench.lanes import Program, Value
from stochopt_bench.lanes.expression import Reduction
from stochopt_bench.lanes.kernel import Kernel

_STEPPERS: dict[StepperName, type[Stepper]] = {
    "lazy": LazyStepper,
    "lazy-norms": LazyNormsStepper,
    "lazy-average": LazyAverageStepper,
    "lazy-decay": LazyDecayStepper,
    "resting": CatchUpStepper,
    "proximal": CatchUpStepper,
    "affine": CatchUpStepper,
    "sweep": SweepStepper,
}


@lru_cache(maxsize=1024)
def step_kernel(plan: LinearPlan) -> Kernel:
    """Takes steps until the next would pass `cost_limit`, `step_limit` or the stream's end."""
    loop = _LinearLoop(Program(plan.layout.lanes), plan)
    loop.trace()
    loop.stepper.settle()
    return Kernel(loop.program)


class _LinearLoop(StepLoop[Batch]):
    """The stepper holds w, and the traced estimator reads the rows."""

    def __init__(self, program: Program, plan: LinearPlan) -> None:
        super().__init__(program, plan)
        self.plan = plan
        kind = LazyBlockStepper if plan.takes_blocks else _STEPPERS[plan.stepper]
        self.stepper = kind(program, plan)
        self.reader = TracedEstimator(self.stepper)

    def batch_at(self, position: Value) -> Batch:
        return Batch(self.stepper.rows, position, self.plan.single)

    def supply_line(self, step: Step, batch: Batch, totals: list[Reduction]) -> None:
        BatchLine(self.stepper, self.reader.loss, batch).supply(step)
        self.stepper.measure(step, totals)

    def cannot_pay(self, before: Value, after: Value) -> Value:
        if self.plan.alone:
            return super().cannot_pay(before, after)
        return take_snapshots(self.stepper, before, after)

    def take_anchor(self, point: str | None) -> None:
        self.stepper.settle()
        if point:
            anchor = self.stepper.vector(point)
            source = self.stepper.vector(self.plan.anchored_vector)
            for at in self.stepper.rows.everywhere():
                anchor[at] = source[at]

    def full_pass(self, point: str) -> None:
        if point == "anchor" and self.refresh == "after":  # steps were taken since `take_anchor`
            self.stepper.settle()
        self.reader.full_pass(self.stepper.vector(point), point.partition(" ")[2])

    def sample(self, batch: Batch) -> None:
        self.reader.sample(batch)

    def move(self, step: Step, batch: Batch | None, sampled: bool) -> None:
        if self.reader.batch_loss:
            step.give("batch_loss", self.reader.batch_loss.value)
        if batch:
            self.reader.look_ahead(batch)
        self.stepper.move(step, batch if sampled else None)
        if batch and sampled:
            self.reader.grow_means(batch)
