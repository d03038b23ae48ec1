"""The look of every figure: colours, fonts and sizes."""

import logging
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib.font_manager import get_font_names

INK, GREY = "#222222", "#8c8c8c"
BLUE, VERMILION, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"  # Okabe and Ito's
GRID_COLOR, GRID_WIDTH, FRAME_WIDTH = "#e6e6e6", 0.5, 0.6

_WIDE_SCRIPT_FONTS = (
    *("WenQuanYi Zen Hei", "Droid Sans Fallback", "Microsoft YaHei", "Arial Unicode MS"),
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Malgun Gothic"),
)
# Publishers refuse matplotlib's usual Type 3 fonts, so these embed TrueType.
SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "fixed"}


def applied(font_size: float = 8) -> AbstractContextManager[None]:
    """The theme, for figures made inside a `with` block. The user's own settings return after."""
    large = ("font.size", "axes.labelsize", "axes.titlesize")
    small = ("xtick.labelsize", "ytick.labelsize", "legend.fontsize")
    sizes: dict[Any, Any] = dict.fromkeys(large, font_size) | dict.fromkeys(small, font_size - 1)
    return mpl.rc_context(_settings() | sizes)


@cache
def font_families() -> list[str]:
    """DejaVu Sans, and whichever fonts for Chinese, Japanese and Korean are installed."""
    logging.getLogger("matplotlib.font_manager").addFilter(_is_worth_logging)
    installed = set(get_font_names())
    return ["DejaVu Sans", *(font for font in _WIDE_SCRIPT_FONTS if font in installed)]


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Some fallback fonts come in one weight, which matplotlib reports even when none is drawn."""
    message = record.getMessage()
    return not ("font weight" in message and any(font in message for font in _WIDE_SCRIPT_FONTS))


def _settings() -> dict[Any, Any]:
    ink = ("axes.labelcolor", "text.color", "xtick.labelcolor", "ytick.labelcolor")
    frame = ("axes.linewidth", "xtick.major.width", "ytick.major.width")
    return {
        **SAVING,
        **dict.fromkeys(ink, INK),
        **dict.fromkeys(frame, FRAME_WIDTH),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
        **dict.fromkeys(["figure.facecolor", "axes.facecolor", "savefig.facecolor"], "white"),
        **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
        "font.family": font_families(),
        "text.usetex": False,
        "text.parse_math": True,
        "pdf.use14corefonts": False,
        "savefig.bbox": "standard",
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": GRID_COLOR,
        "grid.linestyle": "-",
        "grid.linewidth": GRID_WIDTH,
        "lines.linewidth": 1.2,
        "lines.markersize": 3.6,
        "lines.markeredgewidth": 0,
        "lines.solid_capstyle": "round",
        "legend.frameon": False,
        "legend.handlelength": 2.8,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.0,
        "legend.labelspacing": 0.35,
    }
