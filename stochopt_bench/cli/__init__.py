"""The command line: one module per command. Each imports what it needs only when it is called."""

import atexit
import gc
import os
from typing import Any

import click

from stochopt_bench import __version__
from stochopt_bench.cli.check import check
from stochopt_bench.cli.claims import claims
from stochopt_bench.cli.compare import compare
from stochopt_bench.cli.inspect import inspect
from stochopt_bench.cli.listing import list_
from stochopt_bench.cli.merge import merge
from stochopt_bench.cli.report import report
from stochopt_bench.cli.run import run
from stochopt_bench.console import escape_unprintable
from stochopt_bench.errors import InputError


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Fast, fair comparisons of stochastic optimizers. Try: stochopt-bench run quickstart"""
    escape_unprintable()
    # Imports and tracing make many objects and little garbage, and looking for it takes a tenth
    # of a short job.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads sleep, and do not spin


for _command in (run, report, merge, inspect, list_, check, claims, compare):
    main.add_command(_command)
