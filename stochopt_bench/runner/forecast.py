"""A dry run: counts the cells that a suite lacks, and times a short pilot of each method."""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

from stochopt_bench.runner import limits, prepare, progress
from stochopt_bench.runner.cells import Cell
from stochopt_bench.runner.execution import memory
from stochopt_bench.runner.execution.serialization import arrays_of, needs_process
from stochopt_bench.runner.execution.tasks import Task
from stochopt_bench.runner.execution.workers import Finished, Workers
from stochopt_bench.runner.packs import group
from stochopt_bench.runner.ranking import mark_leaders
from stochopt_bench.runner.time_model import Kind, TimeModel, Workload
from stochopt_bench.runner.tuner import MethodTuner
from stochopt_bench.runner.validated import ValidatedProblem
from stochopt_bench.store import Store
from stochopt_bench.suite import Suite

_PILOT_SECONDS = 0.05  # a pilot grows until it takes this long
# Sending a task to a worker process can take that long too, and must not be scaled to the budget.
_PILOT_SECONDS_IN_PROCESS = 0.5
_PILOT_EPOCHS = 3  # to begin with: enough for a full pass and some steps
_PILOT_TIMEOUT = 20.0


class _Row(NamedTuple):
    """A row of `Forecast.methods`."""

    problem: str
    optimizer: str
    cells: int
    stored: int
    to_run: int
    memory: int
    seconds: float
    note: str


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a run would do. Print it for a summary.

    Attributes:
        methods: A row for each problem and optimizer: cells, stored, to_run, memory (the bytes of
            its largest task), seconds (on one core; NaN if the pilot failed) and note.
        jobs: How many runs would proceed at once.
        seconds: The wall time to expect.
        memory: The bytes of the data, the results and the tasks that run at once.
        unsolved: How many problems have no stored optimum.

    Example:
        >>> suite = {"epochs": 5, "problems": ["quadratic"], "optimizers": ["gd"]}
        >>> forecast = sb.run(suite, dry_run=True, progress=False)
        >>> forecast.methods["stored"].tolist()
        [0]
    """

    methods: pd.DataFrame
    jobs: int
    seconds: float
    memory: int
    unsolved: int

    def __repr__(self) -> str:
        frame = self.methods
        times = ["?" if math.isnan(each) else progress.in_words(each) for each in frame["seconds"]]
        shown = frame.drop(columns=["seconds", "note"]).assign(
            memory=frame["memory"].map(memory.in_words), time=times
        )
        cells, stored, to_run = frame[["cells", "stored", "to_run"]].sum()
        extra = f" and finding f* for {self.unsolved} problem(s)" if self.unsolved else ""
        return "\n".join(
            [
                shown.to_string(index=False),
                *(f"{r.optimizer} on {r.problem}: {r.note}" for r in frame.itertuples() if r.note),
                f"Cells: {cells:,}, of which {stored:,} are stored and {to_run:,} are to run.",
                f"Memory: about {memory.in_words(self.memory)}, data included.",
                f"Time: about {progress.in_words(self.seconds)} on {self.jobs} worker(s), plus "
                f"start-up{extra}. Runs that diverge or stop early take less.",
            ]
        )


def make_forecast(
    suite: Suite, problems: list[ValidatedProblem], store: Store, workers: Workers
) -> Forecast:
    """What running the suite into this store would take."""
    pilots = Workers(1, suite.timeout or _PILOT_TIMEOUT)
    model, everything = TimeModel(), Workload()
    rows, unsolved = [], 0
    with threadpool_limits(1), pilots.started():
        for validated in problems:
            stand_ins = store.stand_ins
            tuners = prepare.tuners_for(suite, validated, store)
            missing = _missing_cells(tuners, store)
            workload = Workload(group(chain(*missing.values()), workers.share()))
            workload.add_later_rounds(tuners, workers.share())
            errors: dict[Kind, str] = {}  # of the pilots so far; methods that mix share theirs
            for tuner in tuners:
                own = workload.part_of(tuner)
                error = _run_pilots(own, errors, pilots, model)
                if not error:
                    for kind, count in own.counts.items():
                        everything.add(own.examples[kind], count)
                cells = len(tuner.runs)
                if tuner.chosen is None and missing[tuner]:
                    cells = sum(tuner.cell_count)
                stored = len(tuner.runs) - len(missing[tuner])
                row = _Row(
                    problem=validated.name,
                    optimizer=tuner.method.label,
                    cells=cells,
                    stored=stored,
                    to_run=cells - stored,
                    memory=max((task.bytes for task in own.examples.values()), default=0),
                    seconds=math.nan if error else model.seconds(own),
                    note=f"the pilot failed: {error}" if error else tuner.method.reason,
                )
                rows.append(row)
            unsolved += store.stand_ins > stand_ins
    largest = max(1, *(row.memory for row in rows))
    jobs = max(1, min(workers.jobs, workers.room() // largest, sum(row.to_run for row in rows)))
    results = limits.results_bytes(suite, sum(row.cells for row in rows))
    data = sum(array.nbytes for each in problems for array in arrays_of(each.problem.dataset))
    return Forecast(
        methods=pd.DataFrame(rows),
        jobs=jobs,
        seconds=model.seconds(everything, min(jobs, workers.cores)),
        memory=memory.PROCESS_BYTES + data + results + jobs * largest,
        unsolved=unsolved,
    )


def _missing_cells(tuners: list[MethodTuner], store: Store) -> dict[MethodTuner, list[Cell]]:
    """For each method, what the store lacks of the first round that it does not hold whole."""

    def lacking(cells: list[Cell]) -> list[Cell]:
        return [cell for cell in cells if not cell.is_in(store)]

    missing = {
        tuner: next(filter(None, map(lacking, tuner.tuning_rounds(store.outcomes))), [])
        for tuner in tuners
    }
    if not any(missing.values()):
        mark_leaders(tuners)
    return {tuner: cells or lacking(tuner.reported_cells()) for tuner, cells in missing.items()}


def _run_pilots(work: Workload, errors: dict[Kind, str], pilots: Workers, model: TimeModel) -> str:
    """Run those that are not in `errors` yet, until one fails. Returns its error."""
    for kind, task in work.examples.items():
        if kind not in errors:
            errors[kind] = _run_pilot(task, pilots, model)
        if errors[kind]:
            return errors[kind]
    return ""


def _run_pilot(task: Task, pilots: Workers, model: TimeModel) -> str:
    """Teach the model a task's pace from its beginning. Returns the error, if that fails."""
    first = task.cells[0]
    budget = first.prepared.evaluation.checkpoints[-1]
    finished = _run_shortened(task, 1, pilots)  # which compiles it
    cost = min(budget, _PILOT_EPOCHS * max(first.prepared.problem.n, first.setup.batch_size))
    enough = _PILOT_SECONDS_IN_PROCESS if needs_process(task) else _PILOT_SECONDS
    while not finished.outcomes[0].error:
        finished = _run_shortened(task, cost, pilots)
        if cost == budget or finished.seconds >= enough:
            model.observe(finished.task, finished.seconds)
            break
        cost = min(budget, cost * math.ceil(1.5 * enough / finished.seconds))
    return finished.outcomes[0].error


def _run_shortened(task: Task, cost: int, pilots: Workers) -> Finished:
    """Run a task for a smaller budget, with checkpoints as far apart, and no divergence."""
    prepared = task.cells[0].prepared
    full = prepared.evaluation.checkpoints
    count = max(1, round((len(full) - 1) * cost / full[-1]))
    checkpoints = tuple(k * cost // count for k in range(count + 1))
    evaluation = replace(prepared.evaluation, checkpoints=checkpoints, f_initial=math.inf)
    short = replace(prepared, evaluation=evaluation)
    # Not the first seed, whose run also measures the variance.
    cells = [replace(cell, prepared=short, replicate=1) for cell in task.cells]
    with closing(pilots.execute([replace(task, cells=cells)])) as results:
        [finished] = filter(None, results)
    return finished
