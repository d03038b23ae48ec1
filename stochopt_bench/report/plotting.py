"""`Results.plot`: any of the report's figures, built from matplotlib's axes."""

from collections.abc import Iterable
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stochopt_bench.errors import InputError, unknown
from stochopt_bench.report import pens
from stochopt_bench.report.charts import on_axes
from stochopt_bench.report.figures import kinds, plot
from stochopt_bench.report.figures.plot import Looks, Plot
from stochopt_bench.report.figures.profiles import profiles
from stochopt_bench.report.figures.progress import progress
from stochopt_bench.report.paper_figure import PaperFigure
from stochopt_bench.report.view import ProblemView, StudyView


def draw(
    whole: StudyView,
    kind: str,
    problems: list[str] | None,
    optimizers: list[str] | None,
    y: str | None,
    x: str | None,
    axes: Axes | None,
) -> Figure:
    """`Results.plot` describes the arguments."""
    _check("problem", problems or [], whole.problems)
    _check("optimizer", optimizers or [], whole.study.optimizers)
    every_look = pens.looks(whole.study.experiment.methods)
    looks = {label: every_look[label] for label in optimizers or every_look}
    if (y or x) and kind != "convergence":
        raise InputError('`y` and `x` choose the axes of a "convergence" figure, and of no other.')
    if kind == kinds.PROFILES:
        if problems:
            raise InputError("Profiles span all the problems. Leave `problem` out.")
        plots = profiles(whole.study, looks)
    else:
        views = [whole.problems[name] for name in problems or whole.problems]
        plots = _plots(whole, views, looks, kind, y, x)
    if not plots:
        raise InputError(f"These results have nothing to show in this {kind!r} figure.")

    if axes is None:
        from matplotlib import pyplot

        figure = pyplot.figure(FigureClass=PaperFigure)
        on_axes.draw_chart(plot.chart(plots, looks), figure)
        return figure
    if len(plots) > 1:
        raise InputError(
            f"This figure has {len(plots)} panels, and `ax` holds one. "
            "Name one problem or optimizer, or leave `ax` out."
        )
    on_axes.draw_panel(plots[0].panel, axes)
    root = axes.get_figure(root=True)
    assert root is not None
    return root


def _plots(
    whole: StudyView,
    views: list[ProblemView],
    looks: Looks,
    kind: str,
    y: str | None,
    x: str | None,
) -> list[Plot]:
    metrics = whole.study.experiment.metrics
    measures = [name for name, metric in metrics.items() if not metric.is_cost]
    if y or x:
        _check("x axis", [x or "epochs"], whole.costs)
        if y and y not in whole.study.measures:
            raise InputError(
                f"{unknown('metric', y, whole.study.measures)} To record another, add it to the "
                "suite's `metrics` and run it again."
            )
        draw_one = partial(progress, y=y or "", x=x or "epochs", with_settings=True)
        return [each for view in views for each in draw_one(view, looks)]
    by_kind = {kinds.metric_kind(name): name for name in measures}
    if kind in by_kind:
        return [each for view in views for each in progress(view, looks, by_kind[kind])]
    known = {view: kinds.kinds(view) for view in views}
    names = {name for own in known.values() for name in own}
    _check("figure", [kind], [*names, *by_kind, kinds.PROFILES])
    return [
        each
        for view in views
        if kind in known[view]
        for each in known[view][kind].plots(view, looks)
    ]


def _check(noun: str, given: list[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in given:
        if name not in known:
            raise unknown(noun, name, known)
