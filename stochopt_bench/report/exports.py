"""Collects the files beside the page, and gives the page what it needs to show each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from stochopt_bench.analysis import wording
from stochopt_bench.report import escaping, formats
from stochopt_bench.report.charts import drawing
from stochopt_bench.report.charts.model import Order
from stochopt_bench.report.figures import plot
from stochopt_bench.report.figures.plot import Looks, Plot
from stochopt_bench.report.latex import tables, text
from stochopt_bench.report.tables.table import Table

_MOST_STACKED = 60  # panels: a taller image is more than some browsers decode


@dataclass(frozen=True)
class ShownTable:
    """A table on the page, with its files by name."""

    table: Table
    files: dict[str, bytes]


@dataclass
class ShownFigure:
    """A figure on the page. `Exports.drawing` fills in its images.

    Attributes:
        path: Its files' name, without the suffix.
        wide: Whether it has several panels.
        images: By format.
        stacked: A PNG with the panels under one another, for a phone.
    """

    path: str
    heading: str
    caption: str
    wide: bool
    images: dict[str, bytes] = field(default_factory=dict)
    stacked: bytes = b""


class Exports:
    """The report's figures and tables, with their `files` by name."""

    def __init__(self, looks: Looks, image_formats: Sequence[str]) -> None:
        self.looks = looks
        self.files: dict[str, bytes] = {}
        self._image_formats = image_formats
        self._orders: list[tuple[ShownFigure, Order]] = []
        self._figure_names: list[str] = []
        self._latex_names = {
            label: look.latex or text.escaped(look.name) for label, look in looks.items()
        }

    def table(self, name: str, table: Table) -> ShownTable | None:
        """Export a table, unless it is empty."""
        if not table.row_count:
            return None
        files = {
            f"tables/{name}.tex": tables.tabular(table, self._latex_names).encode(),
            f"tables/{name}.md": formats.markdown(table).encode(),
            f"tables/{name}.csv": formats.csv(table.data),
        }
        self.files |= files
        return ShownTable(table, files)

    def figure(
        self, name: str, plots: list[Plot], heading: str, caption: str
    ) -> ShownFigure | None:
        """Order a figure, unless it has no plots."""
        if not plots:
            return None
        if shared := plot.shared_remarks(plots, self.looks):
            caption += f" All the methods have {wording.listing(shared)}."
        name = escaping.file_name(name, taken=self._figure_names, longest=120)
        self._figure_names.append(name)
        shown = ShownFigure(f"figures/{name}", heading, caption, wide=len(plots) > 1)
        chart = plot.chart(plots, self.looks)
        self._orders.append((shown, Order(chart, self._image_formats)))
        if 1 < len(plots) <= _MOST_STACKED:
            self._orders.append((shown, Order(replace(chart, stacked=True), ["png"])))
        return shown

    @contextmanager
    def drawing(self, jobs: int | None) -> Iterator[None]:
        """All the figures that have been ordered are drawn together, by the end of this block."""
        finish = drawing.start([order for _, order in self._orders], jobs)
        yield
        for (shown, order), images in zip(self._orders, finish(), strict=True):
            if order.chart.stacked:
                shown.stacked = images["png"]
            else:
                shown.images = images
                self.files |= {f"{shown.path}.{kind}": data for kind, data in images.items()}
