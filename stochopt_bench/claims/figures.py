"""Draws panels. Measurement is in colour, a control in grey, and theory in dashed ink on top.

Each panel fills a cell of its own, legend included, so that a narrow page can stack the cells.
"""

import io
import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from stochopt_bench.claims.panels import Chart, Contours, Line, Panel, UnitBall
from stochopt_bench.report.charts.scale import log_ticks
from stochopt_bench.report.paper_figure import PaperFigure
from stochopt_bench.report.theme import BLUE, GREEN, GREY, INK, PINK, VERMILION

FONT_SIZE = 10  # points; ticks and legends are one less
CELL_WIDTH = 3.5  # inches, as are the sizes below
_AXES_LEFT, _AXES_WIDTH, _AXES_HEIGHT = 0.75, 2.55, 2.0
_TITLE_HEIGHT, _X_LABEL_HEIGHT, _LEGEND_ENTRY_HEIGHT = 0.3, 0.55, 0.215

_COLOURS = (BLUE, VERMILION, GREEN, PINK)
_DASHES = ((4, 2), (1, 1.5), (6, 1.5, 1, 1.5))
_FEW_POINTS = 12


def draw(panels: Sequence[Panel]) -> Figure:
    """The panels side by side, three to a row."""
    rows, columns = _grid(len(panels))
    legend_height = _LEGEND_ENTRY_HEIGHT * max(map(_legend_entries, panels))
    cell_height = _TITLE_HEIGHT + _AXES_HEIGHT + _X_LABEL_HEIGHT + legend_height
    width, height = columns * CELL_WIDTH, rows * cell_height
    figure = PaperFigure(figsize=(width, height))
    colours = _colours_by_label(panels)
    for panel, (row, column) in zip(panels, product(range(rows), range(columns)), strict=True):
        left = column * CELL_WIDTH + _AXES_LEFT
        bottom = height - row * cell_height - _TITLE_HEIGHT - _AXES_HEIGHT
        axes = figure.add_axes(
            (left / width, bottom / height, _AXES_WIDTH / width, _AXES_HEIGHT / height)
        )
        axes.set_title(panel.title, y=1)
        if isinstance(panel, UnitBall):
            _draw_ball(axes, panel)
        elif isinstance(panel, Chart):
            _draw_chart(axes, panel, colours)
        else:
            _draw_contours(axes, panel, colours)
        if _legend_entries(panel):
            axes.legend(
                loc="upper center",
                bbox_to_anchor=((column + 0.53) * CELL_WIDTH, bottom - _X_LABEL_HEIGHT + 0.06),
                bbox_transform=figure.dpi_scale_trans,
                borderaxespad=0,
            )
    return figure


def cells(png: bytes, count: int) -> list[bytes]:
    """The PNG of a figure of `count` panels, cut into one PNG for each."""
    if count == 1:
        return [png]
    rows, columns = _grid(count)
    image = Image.open(io.BytesIO(png))
    width, height = image.width // columns, image.height // rows
    pieces = []
    for row, column in product(range(rows), range(columns)):
        piece = io.BytesIO()
        left, top = column * width, row * height
        image.crop((left, top, left + width, top + height)).save(piece, "png")
        pieces.append(piece.getvalue())
    return pieces


def _grid(count: int) -> tuple[int, int]:
    return math.ceil(count / 3), min(count, 3)


def _lines(panel: Panel) -> Sequence[Line]:
    return () if isinstance(panel, UnitBall) else panel.lines


def _legend_entries(panel: Panel) -> int:
    return sum(1 for line in _lines(panel) if line.label)


def _colours_by_label(panels: Sequence[Panel]) -> dict[str, str]:
    """A measured curve keeps its colour from panel to panel."""
    labels = [line.label for panel in panels for line in _lines(panel) if line.role == "measured"]
    return dict(zip(dict.fromkeys(labels), cycle(_COLOURS)))


def _draw_lines(axes: Axes, lines: Sequence[Line], colours: dict[str, str], **style: Any) -> None:
    dashes = cycle(_DASHES)
    for line in lines:
        x, y = np.broadcast_arrays(line.x, line.y)
        dots: dict[str, Any] = {"marker": "o"} if len(x) <= _FEW_POINTS else {}
        if line.role == "theory":
            axes.plot(x, y, label=line.label, color=INK, lw=1.1, dashes=next(dashes), zorder=4)
        elif line.role == "control":
            axes.plot(x, y, label=f"{line.label} (control)", color=GREY, zorder=2, **dots | style)
        else:
            axes.plot(x, y, label=line.label, color=colours[line.label], zorder=3, **dots | style)


def _draw_chart(axes: Axes, chart: Chart, colours: dict[str, str]) -> None:
    if "x" in chart.log:
        axes.set_xscale("log")
    if "y" in chart.log:
        axes.set_yscale("log")
    _draw_lines(axes, chart.lines, colours, lw=2.2, alpha=0.75, ms=6)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, ylim=chart.y_limits)
    if "x" in chart.log:
        log_ticks(axes.xaxis)
    if "y" in chart.log:
        log_ticks(axes.yaxis)


def _draw_contours(axes: Axes, panel: Contours, colours: dict[str, str]) -> None:
    left, right, bottom, top = panel.window
    u, v = np.meshgrid(np.linspace(left, right, 90), np.linspace(bottom, top, 90))
    points = np.stack([u, v], axis=-1)
    heights = np.sqrt((points @ panel.problem.hessian_bound() * points).sum(axis=-1))
    levels = heights.max() * np.linspace(0, 1, 13)[1:] ** 2
    axes.contour(u, v, heights, levels, colors=GREY, linewidths=0.5, alpha=0.6)
    axes.plot(0, 0, "*", color=INK, markersize=9, zorder=5)
    axes.plot(*panel.problem.start, "s", color=INK, markersize=4, zorder=5)
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="$u$", ylabel="$v$")
    axes.set_aspect("auto" if panel.stretched else "equal")
    axes.locator_params(nbins=4)
    axes.grid(False)
    _draw_lines(axes, panel.lines, colours, lw=1.0, marker="o", ms=2.5)


def _draw_ball(axes: Axes, ball: UnitBall) -> None:
    axes.fill(*ball.sphere.T, facecolor=(BLUE, 0.15), edgecolor=BLUE)
    g = ball.gradient
    foot = g * ball.lowest / (g @ g)
    axes.axline(tuple(foot), (foot[0] - g[1], foot[1] + g[0]), color=INK, lw=1.1, dashes=_DASHES[0])
    downhill = -1.45 * g / np.linalg.norm(g)
    for tip, colour, label, offset in (
        (downhill, GREY, "$-g$", (-8, -13)),
        (ball.direction, VERMILION, "$p$", (-11, 3)),
    ):
        arrow = {"arrowstyle": "-|>", "color": colour, "lw": 2, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(tip), (0, 0), arrowprops=arrow)
        axes.annotate(label, tuple(tip), offset, textcoords="offset points", color=colour)
    axes.set(xlim=(-1.7, 1.3), ylim=(-1.25, 1.25), xticks=(-1, 0, 1), yticks=(-1, 0, 1), aspect=1)
    axes.set(xlabel="move in $u$", ylabel="move in $v$")
