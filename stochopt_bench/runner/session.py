"""Runs a suite in rounds: every tuner's next cells together, until none asks for more."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest

from threadpoolctl import threadpool_limits

from stochopt_bench.analysis.comparisons import has_unconfirmed_loss
from stochopt_bench.analysis.study import Study
from stochopt_bench.problems.linear import threads
from stochopt_bench.runner import limits, measures, prepare
from stochopt_bench.runner.cells import Cell
from stochopt_bench.runner.execution.workers import Workers
from stochopt_bench.runner.obstacles import obstacles
from stochopt_bench.runner.packs import can_pack, group
from stochopt_bench.runner.progress import Progress, following_solve
from stochopt_bench.runner.ranking import mark_leaders, tuning_ranks
from stochopt_bench.runner.styling import with_styles
from stochopt_bench.runner.tuner import MethodTuner
from stochopt_bench.runner.validated import ValidatedProblem
from stochopt_bench.store import Store, Writer, frames
from stochopt_bench.store.manifest import Manifest
from stochopt_bench.suite import Suite

_log = logging.getLogger(__name__)


def run_suite(
    suite: Suite,
    problems: list[ValidatedProblem],
    manifest: Manifest,
    store: Store,
    workers: Workers,
    shown: bool,
) -> Manifest:
    """Run the cells that the store lacks, and return `manifest` with its problems and methods."""
    if shown:
        for sentence in obstacles(problems, suite.seeds):
            _log.warning("%s", sentence)
    # One BLAS thread keeps the bits the same for any number of jobs, and the cores to the workers.
    with threadpool_limits(1):
        tuners = []
        for each in problems:
            with following_solve(each.name, shown), threads.at_most(workers.jobs):
                tuners += prepare.tuners_for(suite, each, store)
        writer = store.writer(manifest.provenance)
        with closing(Progress(suite.name, tuners, workers, shown)) as progress:
            for cells in _rounds(tuners, manifest, store):
                missing = {cell.key: cell for cell in cells if not cell.is_in(store)}
                progress.note_reused(len(cells) - len(missing))
                workers.breaker.survivors |= {
                    cell.setup.recipe for cell in cells if cell.key not in missing
                }
                if missing:
                    if workers.wait_for_workers():
                        limits.check_state(problems, workers.room())
                    so_far = _filled_in(manifest, tuners, complete=False)
                    store.write_manifest(with_styles(so_far, store.manifest))
                    _run(list(missing.values()), store, writer, workers, progress)
    manifest = with_styles(_filled_in(manifest, tuners, complete=True), store.manifest)
    store.write_manifest(manifest)
    return manifest


def _rounds(tuners: list[MethodTuner], manifest: Manifest, store: Store) -> Iterator[list[Cell]]:
    """All the searches side by side, the reported runs, and neighbours that a verdict needs."""
    searches = (each.tuning_rounds(store.outcomes) for each in tuners)
    for wanted in zip_longest(*searches, fillvalue=[]):
        yield [cell for own in wanted for cell in own]
    mark_leaders(tuners)
    yield [cell for each in tuners for cell in each.reported_cells()]
    while any(tuner.postponed for tuner in tuners):
        so_far = _filled_in(manifest, tuners, complete=False)
        study = Study(frames.experiment(so_far, store.outcomes, []))
        needy = [each for each in tuners if each.postponed and _needs_neighbours(each, study)]
        if not (cells := [cell for tuner in needy for cell in tuner.postponed_cells()]):
            return
        yield cells


def _needs_neighbours(tuner: MethodTuner, study: Study) -> bool:
    """Whether the method has a loss that only its neighbours can confirm.

    Neighbours that can be packed are cheap, so a loss to any rival counts, which `select` may make
    the reference. For others, only the comparisons in this report count.
    """
    name, label = tuner.prepared.name, tuner.method.label
    if can_pack(tuner.settings[tuner.postponed[0]]):
        (problem,) = (each for each in study.records if each.name == name)
        return has_unconfirmed_loss(problem, label)
    losses = (each for each in study.rivals[name] if each.pairing.loser.label == label)
    return any(each.verdict == "unconfirmed" for each in losses)


def _run(
    cells: list[Cell], store: Store, writer: Writer, workers: Workers, progress: Progress
) -> None:
    tasks = group(cells, workers.share())
    progress.start_round(tasks)
    try:
        with closing(workers.execute(tasks)) as results:
            for finished in results:
                if finished:
                    for cell, outcome in zip(finished.task.cells, finished.outcomes, strict=True):
                        writer.add(cell.key, cell.prepared.record.data_hash, outcome)
                        store.outcomes[cell.key] = outcome.without_weights()
                    progress.note(finished)
                writer.flush_if_due()
                progress.refresh()
    finally:
        writer.flush()


def _filled_in(manifest: Manifest, tuners: list[MethodTuner], complete: bool) -> Manifest:
    prepared_problems = list(dict.fromkeys(tuner.prepared for tuner in tuners))
    ranks = tuning_ranks(tuners)
    return replace(
        manifest,
        complete=complete,
        problems=[prepared.record for prepared in prepared_problems],
        methods=[tuner.described(ranks.get(tuner)) for tuner in tuners],
        metrics=measures.descriptions(each.evaluation for each in prepared_problems),
    )
