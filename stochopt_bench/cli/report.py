"""The `report` command."""

import re
from collections.abc import Iterable
from pathlib import Path

import click

from stochopt_bench.cli import options
from stochopt_bench.cli.imports import quick_imports
from stochopt_bench.errors import InputError
from stochopt_bench.report.charts import drawing
from stochopt_bench.styles import STYLE_KEYS

_KEY = f"(?:{'|'.join(STYLE_KEYS)})="


@click.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--optimizer", "optimizers", multiple=True, metavar="LABEL", help="Show only these.")
@click.option("--problem", "problems", multiple=True, metavar="NAME", help="Show only these.")
@click.option("--rename", "renames", multiple=True, metavar="OLD=NEW", help="Rename one of either.")
@click.option(
    "--style",
    "styles",
    multiple=True,
    metavar="LABEL:KEY=VALUE,...",
    help=f"Set an optimizer's {', '.join(STYLE_KEYS)}.",
)
@click.option("--columns", metavar="NAME,...", help="The columns of the ranking tables.")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Where to write. DIR by default.")
@options.svg
def report(
    folder: Path,
    optimizers: tuple[str, ...],
    problems: tuple[str, ...],
    renames: tuple[str, ...],
    styles: tuple[str, ...],
    columns: str | None,
    out: Path | None,
    svg: bool,
) -> None:
    """Write the report of the results in DIR again, without running anything.

    Repeat an option for each optimizer or problem. What is stored does not change.
    """
    click.get_current_context().with_resource(drawing.in_second_process())
    with quick_imports():
        from stochopt_bench.api import load

    results = load(folder)
    if optimizers or problems:
        results = results.select(optimizers or None, problems or None)
    known = [*results.methods["optimizer"], *results.problems["problem"]]
    new_names = dict(_old_and_new(each, known) for each in renames)
    if new_names:
        results = results.rename(new_names)
    for label, style in map(_label_and_style, styles):
        results = results.restyle({new_names.get(label, label): style})
    chosen = None if columns is None else [name.strip() for name in columns.split(",")]
    click.echo(results.table(chosen))
    click.echo(f"Report: {results.report(out, columns=chosen, svg=svg)}")


def _old_and_new(text: str, known: Iterable[str]) -> tuple[str, str]:
    """A name may itself hold an equals sign, as "sgd (step=0.1)" does."""
    if "=" not in text:
        raise InputError(f"--rename {text!r} should read OLD=NEW, as in: --rename mine=Ours")
    fitting = [name for name in known if text.startswith(f"{name}=")]
    old = max(fitting, key=len, default=text.partition("=")[0])
    return old, text.removeprefix(f"{old}=")


def _label_and_style(text: str) -> tuple[str, dict[str, str]]:
    """A label may hold colons, and LaTeX commas, so only a known key starts a new value."""
    label, *style = re.split(f":\\s*(?={_KEY})", text, maxsplit=1)
    if not style:
        raise InputError(
            f"--style {text!r} should read as in: --style mine:color=teal,marker=s. "
            f"The keys are {', '.join(STYLE_KEYS)}."
        )
    pairs = (each.split("=", 1) for each in re.split(f",\\s*(?={_KEY})", style[0]))
    return label, dict(pairs)
