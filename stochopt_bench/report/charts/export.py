"""Charts as the bytes of their files.

All of them are painted once, as the pages of one PDF, because embedding a font takes far longer
than painting a page. PDFium then cuts each page out as a file, and renders its PNG.
"""

import io
import re
from collections.abc import Iterator, Sequence

import joblib
import pypdfium2
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from stochopt_bench.report import images, theme
from stochopt_bench.report.charts import layout
from stochopt_bench.report.charts.model import Chart, Order
from stochopt_bench.report.charts.painter import Painting

_PHONE_DOTS_PER_INCH = 200
_STAMPS = re.compile(rb"/CreationDate\(D:[^)]*\)|/ID\[<\w+><\w+>\]")


def export(orders: Sequence[Order], jobs: int | None = None) -> list[dict[str, bytes]]:
    """Each order's files by format. `jobs` threads compress the PNGs; by default, one a core."""
    if not orders:
        return []
    files: list[dict[str, bytes]] = [{} for _ in orders]
    book = io.BytesIO()
    with theme.applied(), PdfPages(book) as pages:
        for order, own in zip(orders, files, strict=True):
            figure = _figure(order.chart)
            pages.savefig(figure)
            if "svg" in order.formats:
                own |= images.saved(figure, ["svg"])
    with pypdfium2.PdfDocument(book.getvalue()) as document:
        # joblib advances the generator in one thread at a time, as PDFium requires.
        pngs = joblib.Parallel(jobs or -1, backend="threading")(
            joblib.delayed(images.png)(*each) for each in _rendered(document, orders)
        )
        for number, (order, own) in enumerate(zip(orders, files, strict=True)):
            own["png"] = pngs[number]
            if "pdf" in order.formats:
                own["pdf"] = _one_page(document, number)
    return [
        {kind: own[kind] for kind in order.formats}
        for order, own in zip(orders, files, strict=True)
    ]


def _figure(chart: Chart) -> Figure:
    arranged = layout.arrange(chart)
    figure = Figure((arranged.width / 72, arranged.height / 72), dpi=72)
    figure.add_artist(Painting(arranged))
    return figure


def _rendered(
    document: pypdfium2.PdfDocument, orders: Sequence[Order]
) -> Iterator[tuple[Image.Image, int]]:
    for number, order in enumerate(orders):
        dots_per_inch = _PHONE_DOTS_PER_INCH if order.chart.stacked else images.DOTS_PER_INCH
        page = document[number]
        bitmap = page.render(dots_per_inch / 72, rev_byteorder=True, prefer_bgrx=True)
        image = bitmap.to_pil().convert("RGB")
        bitmap.close()
        page.close()
        yield image, dots_per_inch


def _one_page(document: pypdfium2.PdfDocument, number: int) -> bytes:
    buffer = io.BytesIO()
    with pypdfium2.PdfDocument.new() as single:
        single.import_pages(document, [number])
        single.save(buffer, version=14)  # newer ones make pdfLaTeX warn
    # Without a date or a random identifier, the same results give the same file. Spaces keep the
    # offsets of what follows.
    return _STAMPS.sub(lambda stamp: b" " * len(stamp[0]), buffer.getvalue())
