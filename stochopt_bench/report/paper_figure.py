"""The kind of matplotlib figure that users are given."""

from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from stochopt_bench.report import theme


class PaperFigure(Figure):
    """A figure that is saved with TrueType fonts, whoever saves it."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """As matplotlib's."""
        with mpl.rc_context(theme.SAVING):
            super().savefig(*args, **kwargs)
