"""Old and new curves overlaid: a figure for each problem, with a panel for each optimizer."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stochopt_bench.compare.convergence import bands
from stochopt_bench.compare.pairing import Pair, Row
from stochopt_bench.report import escaping, images, theme
from stochopt_bench.report.charts import on_axes
from stochopt_bench.report.charts.model import Panel
from stochopt_bench.report.charts.scale import Scale
from stochopt_bench.report.figures.plot import with_floor
from stochopt_bench.report.paper_figure import PaperFigure

_MOST_COLUMNS = 4
_STYLES: dict[str, Row] = {
    "old": {"color": theme.GREY, "linewidth": 3.2, "alpha": 0.55},
    "new": {"color": theme.BLUE},
}


def exports(pairs: Sequence[Pair], changes: pd.DataFrame) -> dict[str, bytes]:
    """The content of each figure's files, by name."""
    rows = {(row["problem"], row["optimizer"]): row for row in changes.to_dict("records")}
    contents = {}
    with theme.applied(font_size=9):
        for problem, stem in escaping.file_names(dict.fromkeys(p.key[0] for p in pairs)).items():
            figure = draw([(pair, rows[pair.key]) for pair in pairs if pair.key[0] == problem])
            for kind, data in images.saved(figure).items():
                contents[f"comparison-{stem}.{kind}"] = data
    return contents


def draw(panels: Sequence[tuple[Pair, Row]]) -> Figure:
    """Regressions come first. The panels share a scale, so that the methods compare too."""
    panels = sorted(panels, key=lambda panel: not panel[1]["regression"])
    problem, rows = panels[0][0].problem, math.ceil(len(panels) / _MOST_COLUMNS)
    columns, certified = math.ceil(len(panels) / rows), not math.isnan(problem["f_star"])
    figure = PaperFigure((1.0 + 2.4 * columns, 0.7 + 2.2 * rows), layout="constrained")
    curves = [bands(pair) for pair, _ in panels]
    values = np.concatenate([band.ravel() for sides in curves for band in sides.values()])
    epochs = panels[0][0].grad_evals / problem["n"]
    y = Scale.around(values, "Suboptimality" if certified else "Objective", log=certified)
    frame = with_floor(Panel("", Scale("Epochs", 0, epochs[-1]), y), problem["floor"])
    for number, ((pair, row), sides) in enumerate(zip(panels, curves, strict=True)):
        axes = figure.add_subplot(rows, columns, number + 1)
        on_axes.draw_panel(frame, axes)
        _panel(axes, pair.grad_evals / problem["n"], sides, row)
        if number % columns:
            axes.set_ylabel("")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    name = escaping.one_line(problem["problem"])
    figure.suptitle(f"{name}: medians and quartiles", parse_math=False)
    return figure


def _panel(axes: Axes, epochs: np.ndarray, sides: dict[str, np.ndarray], row: Row) -> None:
    for side, (low, median, high) in sides.items():
        axes.plot(epochs, median, label=side, **_STYLES[side])
        axes.fill_between(epochs, low, high, color=_STYLES[side]["color"], alpha=0.2, linewidth=0)
    label = textwrap.fill(escaping.one_line(row["optimizer"]), 32, max_lines=2)
    slower = f", {row['time_ratio']:.2f} times slower" if row["time"] == "slower" else ""
    axes.set_title(
        f"{label}\n{row['convergence']}{slower}",
        color=theme.VERMILION if row["regression"] else theme.INK,
        parse_math=False,
    )
