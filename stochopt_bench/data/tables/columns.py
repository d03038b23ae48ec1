"""Decide what one column of a table holds: numbers, categories, or something to refuse."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stochopt_bench.errors import InputError

# With a decimal point: any thousands marks, and an exponent that Fortran may write with a D.
_POINT = r"^[-+]?((\d+|[1-9]\d?\d?([, '_]\d\d\d)+)([.]\d*)?|[.]\d+)([eE][+-]?\d+|[dD][+-]\d+)?$"
_NUMBER = {".": _POINT, ",": _POINT.translate(str.maketrans(".,", ",."))}  # by decimal mark
_ANY_NUMBER = "|".join(_NUMBER.values())
MISSING = r"(?i)^(|\?|-+|\.|n/?a|<na>|-?nan|null|\\N|#[A-Z/0]+[!?]|#N/A)$"
# Numbers in disguise: $12, 12%, 12 kg, (12), 12-, '12, dates, times and complex numbers.
_MEASURE = (
    r"^[-+(']?(\p{Sc} ?|[A-Z]{3} )?[-+]?\d[\d.,' ]*(%|\p{Sc}|°?\pL{1,7}\d?(/\pL{1,3}\d?)?)?[)-]?$"
    r"|^\d{1,4}[-/.](\d{1,2}|\pL{3})[-/.]\d{1,4}|^(\d+ days )?\d\d?:\d\d|^\(.*\dj\)$"
)
_ORDINAL = r"^\d+(st|nd|rd|th)$"  # these are categories


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells. Text is judged once for each distinct word, and not once for each row."""

    name: str
    cells: pa.ChunkedArray  # of numbers or of strings
    place: Callable[[int], str]  # words for a row, such as "data.csv, line 7"
    categorical: bool = False  # declared so by the user, or by the column's type
    is_feature: bool = True
    decimal: str = "."

    def take(self, rows: np.ndarray) -> "Column":
        """The rows that a mask selects."""
        cells = self.cells if rows.all() else self.cells.filter(rows)
        return replace(self, cells=cells, place=lambda row: self.place(np.flatnonzero(rows)[row]))

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The cells, with NaN for nulls, if Arrow reads all of them as numbers."""
        if self.categorical or (self.decimal == "," and self.cells.type == pa.string()):
            return None
        try:
            self.cells[:16].cast(pa.float64(), safe=False)  # a failing cast is slow, so try a few
            return self.cells.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            return None

    @cached_property
    def text(self) -> pa.DictionaryArray:
        """The cells as distinct words, without padding and in one Unicode form."""
        cells = self.cells.cast("large_string").combine_chunks().fill_null("").dictionary_encode()
        words = pc.utf8_trim(pc.utf8_normalize(cells.dictionary, "NFKC"), ' \t\r\n\0"\u200b')
        merged = pc.replace_substring(words, "\N{MINUS SIGN}", "-").dictionary_encode()
        return merged.take(cells.indices)

    @cached_property
    def values(self) -> np.ndarray:
        """Each cell as a number, or NaN if it is none."""
        if self.plain_numbers is not None:
            return self.plain_numbers
        if self.like("(?i)^(true|false)$").all():
            return self.like("(?i)^true$").astype(float)
        if not self.has_digits:
            return np.full(len(self.cells), np.nan)
        words = self.text.dictionary
        readable = pc.match_substring_regex(words, _NUMBER[self.decimal])
        bare = pc.replace_substring_regex(words, "[, '_]" if self.decimal == "." else "[. '_]", "")
        bare = pc.replace_substring(pc.replace_substring_regex(bare, "[dD]", "e"), ",", ".")
        return np.asarray(pc.if_else(readable, bare, None).cast("float64").take(self.text.indices))

    def like(self, pattern: str) -> np.ndarray:
        """Which rows match a regular expression."""
        matches = pc.match_substring_regex(self.text.dictionary, pattern)
        return np.asarray(matches)[self.text.indices.to_numpy()]

    @cached_property
    def has_digits(self) -> bool:
        """Without any, the patterns of numbers need not be compiled, which takes milliseconds."""
        return bool(self.like(r"\d").any())

    def missing(self) -> np.ndarray:
        """Which rows lack a value. In declared categories, NA may well be North America."""
        if self.plain_numbers is not None:
            return np.isnan(self.plain_numbers)
        missing = self.like("^$" if self.categorical else MISSING)
        has_signs = self.like(r"^\+$").any()  # beside a plus, a dash is a minus
        return missing & ~self.like("^-+$") if has_signs else missing

    def numbers(self, required: bool = False) -> np.ndarray | None:
        """The column as finite numbers, or None if it holds categories."""
        if self.categorical:
            return None
        unread = np.isnan(self.values)
        if unread.all() and not required and not self._has_any_number():
            return None
        self.refuse_words(unread, f"which is not a number with the decimal mark {self.decimal!r}")
        self.refuse(np.isinf(self.values), "is {}", "Put in a finite number")
        return self.values

    def _has_any_number(self) -> bool:
        return self.has_digits and bool(self.like(_ANY_NUMBER).any())

    def categories(self) -> list[str]:
        """The distinct words in order, unless they look like anything but categories."""
        words, rows = self.text.dictionary.to_pylist(), len(self.cells)
        if self.categorical:
            return sorted(words)
        if self.has_digits:
            self._refuse_measures()
        if len(words) > max(rows / 2, 20) or (len(words) == rows > 4 and self.is_feature):
            what = f"one of {len(words):,} values in {rows:,} rows, like an id or free text"
            self.refuse_words(np.ones(rows, bool), what, "Group them")
        if self.is_feature:  # labels have a check of their own
            self._refuse_mixed_case(words)
        return sorted(words)

    def _refuse_measures(self) -> None:
        measures = self.like(_MEASURE) & ~self.like(_ORDINAL)
        if 2 * len(self.text.indices.filter(measures).unique()) > len(self.text.dictionary):
            self.refuse_words(measures, "like an amount or a date", "Write it as plain numbers")

    def _refuse_mixed_case(self, words: list[str]) -> None:
        spellings: dict[str, str] = {}
        for word in words:
            if spellings.setdefault(word.casefold(), word) != word:
                what = "which is elsewhere in another case"
                self.refuse_words(self.codes([word]) == 0, what, "Spell them alike")

    def codes(self, categories: list[str]) -> np.ndarray:
        """Each row's position in `categories`, or -1."""
        found = pc.index_in(self.text.dictionary, pa.array(categories, pa.large_string()))
        return found.fill_null(-1).take(self.text.indices).to_numpy()

    def refuse_words(self, rows: np.ndarray, what: str, advice: str = "Correct it") -> None:
        """Like `refuse`, for words that would do as categories."""
        advice += f", or keep categories with the option categorical = [{self.name!r}]"
        self.refuse(rows, "has '{}', " + what, advice)

    def refuse(self, rows: np.ndarray, what: str, advice: str) -> None:
        """Refuse the first row that a mask selects, if any. Its cell fills the {} in `what`."""
        if rows.any():
            row = int(rows.argmax())
            what = what.format(self.text[row].as_py()[:40])
            if self.is_feature:
                advice += f". The option drop = [{self.name!r}] leaves the column out"
            raise InputError(f"{self.place(row)}: column {self.name!r} {what}. {advice}.")


def is_number(word: str) -> bool:
    """Whether the word is a number with either decimal mark."""
    return re.match(_ANY_NUMBER, word.strip().replace("\N{MINUS SIGN}", "-")) is not None


def decimal_mark(columns: list[Column], point_is_usual: bool) -> str:
    """The mark of the first number that can be read only one way. 1,234 alone settles nothing."""
    written = [each for each in columns if each.cells.type == pa.string() and not each.categorical]
    unusual = [column for column in written if column.plain_numbers is None and column.has_digits]
    if point_is_usual and not any(column.like(r"^[^\pL]*\d,\d").any() for column in unusual):
        return "."
    for column in written:
        point, comma = column.like(_NUMBER["."]), column.like(_NUMBER[","])
        if (sure := point != comma).any() and (column.is_feature or not point_is_usual):
            return "." if point[sure.argmax()] else ","
    for column in written:
        what = "where the mark may be for decimals, for thousands or for multilabel lists"
        advice = "Name the decimal mark with the option decimal = '.' or decimal = ','"
        column.refuse_words(column.like(_ANY_NUMBER) & column.like("[.,]"), what, advice)
    return "."
