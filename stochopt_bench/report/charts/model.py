"""What a chart is made of. Sizes are in points unless they say otherwise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stochopt_bench.report.charts.scale import Scale
from stochopt_bench.report.pens import Pen

COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0  # inches, as in two-column papers


@dataclass(frozen=True, eq=False)
class Line:
    """A line through points, broken wherever one is not finite.

    Attributes:
        marked: The positions of the points that get a marker, or None for all of them.
        label: Its name in a legend that a user makes.
        clipped: Whether it is cut off at the edge of its panel.
    """

    x: np.ndarray
    y: np.ndarray
    pen: Pen
    marked: list[int] | None = None
    label: str = ""
    clipped: bool = True


@dataclass(frozen=True, eq=False)
class Area:
    """A filled polygon."""

    x: np.ndarray
    y: np.ndarray
    color: str
    opacity: float = 1.0

    @classmethod
    def box(cls, x: tuple[float, float], y: tuple[float, float], color: str) -> "Area":
        """The rectangle that spans two intervals."""
        return cls(np.array([*x, *reversed(x)]), np.repeat(y, 2), color)


@dataclass(frozen=True)
class Key:
    """An entry of the legend."""

    text: str
    pen: Pen


@dataclass(frozen=True)
class ColorBar:
    """What the colours of a panel's areas stand for."""

    scale: Scale
    colormap: str  # as matplotlib names it


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. Its lines lie over its areas, and those over the grid."""

    title: str
    x: Scale
    y: Scale
    lines: Sequence[Line] = ()
    areas: Sequence[Area] = ()
    color_bar: ColorBar | None = None
    height: float = 2.45  # inches


@dataclass(frozen=True, eq=False)
class Chart:
    """Panels in rows, with one legend below them all.

    Attributes:
        stacked: Whether the panels lie under one another, as on a phone.
    """

    panels: Sequence[Panel]
    legend: Sequence[Key] = ()
    stacked: bool = False

    @property
    def columns(self) -> int:
        """Three to a row, unless two divide them."""
        if self.stacked:
            return 1
        return 2 if len(self.panels) == 4 else min(len(self.panels), 3)

    @property
    def rows(self) -> int:
        """How many rows the panels fill."""
        return math.ceil(len(self.panels) / self.columns)

    @property
    def width(self) -> float:
        """One panel is a column wide, and several span a page."""
        return 72 * (COLUMN_WIDTH if self.columns == 1 else PAGE_WIDTH)

    @property
    def row_height(self) -> float:
        """Narrow panels are also lower."""
        tallest = 72 * max(panel.height for panel in self.panels)
        return 0.85 * tallest if self.columns == 3 else tallest

    def shows_y_title(self, number: int) -> bool:
        """False where the panel to the left has said the same."""
        if number % self.columns == 0:
            return True
        return self.panels[number].y.title != self.panels[number - 1].y.title


@dataclass(frozen=True)
class Order:
    """A chart, and the formats that it is wanted in: "pdf", "png" or "svg"."""

    chart: Chart
    formats: Sequence[str]
