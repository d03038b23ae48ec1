"""An axis: its limits, its ticks and how they read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import (
    EngFormatter,
    FuncFormatter,
    Locator,
    LogLocator,
    MaxNLocator,
    NullLocator,
)
from numpy.typing import ArrayLike

from stochopt_bench.analysis import wording

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_MOST_DECADES = 36  # beyond the square of rounding error, values are underflow
_LEAST_DECADES = 0.8  # so that a logarithmic axis has two ticks
_MARGIN = 0.04  # of an axis, left free at each end
_WIDE_RATIO = 300  # between the ends of a logarithmic axis whose ticks are all powers of ten
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

seconds = EngFormatter(unit="s", usetex=False, useMathText=False).format_eng
amount = EngFormatter(sep="", usetex=False, useMathText=False).format_eng  # 20000 as 20k


@dataclass(frozen=True)
class Scale:
    """One axis of a panel.

    Attributes:
        most_ticks: About how many ticks it has room for.
        tick_text: Words a tick's value, where a plain number will not do.
        named_ticks: The text at each position, in place of ticks at round numbers.
    """

    title: str
    low: float
    high: float
    log: bool = False
    most_ticks: int = 7
    tick_text: Callable[[float], str] | None = None
    named_ticks: Mapping[float, str] | None = None
    grid: bool = True

    @classmethod
    def around(cls, values: ArrayLike, title: str, log: bool) -> "Scale":
        """An axis that shows all the finite `values`."""
        shown = np.asarray(values, float)
        shown = shown[np.isfinite(shown)]
        if log:
            shown = np.log10(shown[shown > 0])
        low, high = (shown.min(), shown.max()) if shown.size else (0.0, 0.0)
        if log:
            low = max(low, high - _MOST_DECADES)
            length = max(high - low, _LEAST_DECADES)
        else:
            length = high - low if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
        ends = (low + high) / 2 + (0.5 + _MARGIN) * length * np.array([-1, 1])
        low, high = 10 ** ends.clip(-300, 308) if log else ends
        return cls(title, float(low), float(high), log)

    def share(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis each value lies: 0 at its low end and 1 at its high end."""
        if not self.log:
            return (np.asarray(values, float) - self.low) / (self.high - self.low)
        low, high = np.log10([self.low, self.high])
        return (np.log10(np.maximum(values, 1e-320)) - low) / (high - low)

    def at(self, share: float) -> float:
        """The inverse of `share`."""
        if self.log:
            return self.low * (self.high / self.low) ** share
        return self.low + share * (self.high - self.low)

    def locator(self) -> Locator:
        """What chooses the round numbers to tick."""
        if not self.log:
            return MaxNLocator(self.most_ticks - 1, steps=[1, 2, 2.5, 5, 10])
        ratio = self.high / self.low
        if ratio >= _WIDE_RATIO:
            return LogLocator(numticks=self.most_ticks)
        if ratio > 40 or self.most_ticks < 6:
            return LogLocator(subs=(1, 3), numticks=9)
        return LogLocator(subs=(1, 2, 5) if ratio > 5 else (1, 1.2, 1.5, 2, 3, 5, 7), numticks=9)

    def text(self, value: float, _position: int | None = None) -> str:
        """A tick's value in plain text: typeset maths is far slower to draw."""
        if self.tick_text:
            return self.tick_text(value)
        if self.log and self.high >= _WIDE_RATIO * self.low:
            number = wording.power(value)
        elif not self.log and abs(value) < 1e-9 * (self.high - self.low):
            number = "0"
        else:
            number = wording.number(value, 14)
        mantissa, _, exponent = number.partition("e")
        if exponent:
            power = f"10{exponent.translate(_SUPERSCRIPTS)}"
            mantissa = power if mantissa == "1" else f"{mantissa}×{power}"
        return mantissa.replace("-", "−")

    @cached_property
    def ticks(self) -> Mapping[float, str]:
        """The text at each ticked position."""
        if self.named_ticks is not None:
            return self.named_ticks
        values = np.asarray(self.locator().tick_values(self.low, self.high))
        inside = np.abs(self.share(values) - 0.5) <= 0.5 + 1e-9
        return {value: self.text(value) for value in values[inside].tolist()}


def log_ticks(axis: "Axis", most: int = 7) -> None:
    """Tick a logarithmic axis whose limits are set, as the report's own are."""
    low, high = sorted(axis.get_view_interval())
    scale = Scale("", low, high, log=True, most_ticks=most)
    axis.set_major_locator(scale.locator())
    axis.set_major_formatter(FuncFormatter(scale.text))
    axis.set_minor_locator(NullLocator())
