"""`stochopt-bench run`: tunes and runs a suite."""

import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stochopt_bench.cli import options, values
from stochopt_bench.cli.imports import quick_imports
from stochopt_bench.cli.stopping import stopping_on_signals
from stochopt_bench.errors import InputError
from stochopt_bench.report.charts import drawing

if TYPE_CHECKING:
    from stochopt_bench.results import Results

USUAL_OPTIMIZERS = ("gd", "sgd", "sag", "saga", "svrg")

# Each sets the suite's key of its name.
_SUITE_OPTIONS = {
    "epochs": click.option(
        "--epochs", type=float, help="The budget, in passes over the data. 30 by default."
    ),
    "seeds": click.option("--seeds", type=int, help="Runs of each chosen setting. 20 by default."),
    "base_seed": click.option(
        "--base-seed", type=int, help="Another value than 0 gives an independent repetition."
    ),
    "metrics": click.option(
        "--metric", "metrics", multiple=True, metavar="NAME", help="Record it too. Repeat for each."
    ),
    "tune_for": click.option(
        "--tune-for",
        type=values.number_or_text,
        metavar="NAME|X",
        help="Tune and rank by gap (the default), by a metric, or by the cost to a relative gap X.",
    ),
    "trials": click.option("--trials", type=int, help="Settings in each search. 16 by default."),
    "tuning_seeds": click.option("--tuning-seeds", type=int, help="Runs of a trial. 3 by default."),
    "tune": click.option(
        "--tune/--no-tune", default=None, help="Search, or else run the methods' defaults."
    ),
    "checkpoints": click.option("--checkpoints", type=int, help="Points of each curve."),
    "value_cost": click.option(
        "--value-cost", type=float, help="The price of a value without its gradient. 1 by default."
    ),
    "keep_weights": click.option(
        "--keep-weights", is_flag=True, default=None, help="Store each final run's last iterate."
    ),
    "timeout": click.option("--timeout", type=float, help="Seconds that one run may take."),
}


def _suite_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SUITE_OPTIONS.values()):
        command = option(command)
    return command


@click.command()
@click.argument("suite", required=False)
@click.option("--data", metavar="DATASET", help="A catalogue name or a file, in place of a suite.")
@options.problem_options
@click.option(
    "--optimizer",
    "optimizers",
    multiple=True,
    metavar="NAME[:KEY=VALUE,...]",
    help='As in "adam:step=0.01,batch_size=64". Repeat for each. '
    f"By default: {', '.join(USUAL_OPTIMIZERS)}.",
)
@options.plugin
@_suite_options
@click.option("--out", type=options.FOLDER, metavar="DIR", help="reports/<suite name> by default.")
@click.option("--jobs", type=int, metavar="N", help="Workers. All cores by default.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="Print the cells, memory and time; write nothing.")
@click.option("--no-report", is_flag=True, help="Store the results and print the table only.")
@options.svg
def run(
    suite: str | None,
    data: str | None,
    optimizers: tuple[str, ...],
    plugins: tuple[str, ...],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    no_report: bool,
    svg: bool,
    **keys: Any,
) -> None:
    """Tune and run SUITE, and write its report.

    SUITE is a built-in name, a TOML file, or a results folder to repeat or finish.
    """
    changes = {key: keys.pop(key) for key in _SUITE_OPTIONS}
    changes["metrics"] = list(changes["metrics"]) or None
    changes = {key: value for key, value in changes.items() if value is not None}
    entry = options.problem_entry(keys)
    if (suite is None) == (data is None):
        raise InputError("Give either a suite or --data, as in: stochopt-bench run quickstart")
    if suite and (entry or optimizers):
        extra = next(iter(entry), "optimizer").replace("_", "-")
        raise InputError(f"--{extra} goes with --data. A suite holds its own.")

    source = suite or {
        "name": Path(str(data)).name,
        "plugins": list(plugins),
        "problems": [{"dataset": data} | entry],
        "optimizers": [values.entry_of(each) for each in optimizers or USUAL_OPTIMIZERS],
    }

    def show(results: "Results") -> None:
        click.echo(results.table())
        if no_report:
            click.echo(f"Results: {results.folder}")
        else:
            click.echo(f"Report: {results.report(svg=svg, jobs=jobs)}")

    typed = shlex.join(["stochopt-bench", *sys.argv[1:]])
    drawer = nullcontext() if no_report or dry_run else drawing.in_second_process(jobs)
    with stopping_on_signals(typed), drawer:
        with quick_imports():
            from stochopt_bench import job
            from stochopt_bench.store.manifest import reproducing_command

        request = job.Request(
            source,
            out=out,
            jobs=jobs,
            plugins=[Path(each) for each in plugins] if suite else [],
            scheduler=scheduler,
            command="" if job.is_results_folder(source) else reproducing_command(typed),
            changes=changes,
            lenient=not (suite or optimizers),
        )
        if dry_run:
            click.echo(job.forecast(request))
        else:
            _exit_if_failed(job.run(request, then=show))


def _exit_if_failed(results: "Results") -> None:
    if len(failed := results.runs[results.runs["status"] == "failed"]):
        for (name, optimizer), runs in failed.groupby(["problem", "optimizer"], sort=False):
            causes = [each for each in runs["error"] if not each.startswith("not started")]
            error = causes[0] if causes else runs["error"].iloc[0]
            click.echo(f"{optimizer} on {name}: {len(runs)} run(s) failed: {error}", err=True)
        click.echo("Run the same command again to retry them.", err=True)
        sys.exit(1)
