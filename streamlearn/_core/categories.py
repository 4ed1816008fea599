"""What counts as a category, and how the feature of one is named."""

import enum
import re
from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from streamlearn._core import values
from streamlearn._core.spelling import tidy
from streamlearn._core.values import is_empty

_SIGN = r"[-+\u2212]?"
_CURRENCY = r"[$€£¥₹]?"
_DIGITS = r"(?:\d[\d\s.,'\u2019]*|[.,]\d+)"
_NUMBER = rf"\(?{_SIGN}{_CURRENCY}\s*{_SIGN}{_DIGITS}(?:e{_SIGN}\d+)?\s*[%‰]?{_CURRENCY}\)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = (
    r"\d{4}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?[-/]\d\d?[-/]\d{2,4}|\d\d?/\d{4}|\d\d?\.\d\d?\.\d{2,4}"
    rf"|\d\d?[-\s]{_MONTH}[-\s,]+\d{{2,4}}|{_MONTH}\s\d\d?,?\s\d{{4}}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?"
_NUMBER_OR_DATE = re.compile(rf"{_NUMBER}|(?:{_DAY})(?:[t\s,]+{_TIME})?|{_TIME}", re.IGNORECASE)
_LONGEST_NUMBER_OR_DATE = 64  # characters
# What stands for a missing number in spreadsheets and exports, such as "#DIV/0!" or "n/a".
_GAP = re.compile(r"#.*|\W*|n[./]?a\.?|null|none|nil|missing|unknown|err(?:or)?", re.IGNORECASE)


class Category(NamedTuple):
    """The feature that is 1 where a column has a value. It equals the tuple (column, value)."""

    column: Hashable
    value: Hashable

    def __repr__(self) -> str:
        return f"({self.column!r}, {self.value!r})"


def column_of(name: Hashable) -> Hashable:
    """The user's column behind a feature."""
    return name.column if type(name) is Category else name


def by_column(names: list[Hashable], scores: Any, shares: Any) -> dict[Hashable, float]:
    """Features' scores by column. That of categories is their mean, weighted by their `shares`."""
    columns = dict(zip(map(column_of, names), scores.tolist(), strict=True))
    members: dict[Hashable, list[int]] = {}
    for i, name in enumerate(names):
        if type(name) is Category:
            members.setdefault(name.column, []).append(i)
    for column, at in members.items():
        columns[column] = float(np.average(scores[at], weights=shares[at] + 1e-12))
    return columns


def differ_in(names: Iterable[Hashable], x: Any, z: Any) -> bool:
    """Whether two valid rows differ in the column of any of these features. Missing is zero."""
    rows = [dict(row.items() if hasattr(row, "items") else enumerate(row)) for row in (x, z)]
    cells = ([row.get(column_of(name)) for row in rows] for name in names)
    return any((0 if is_empty(a) else a) != (0 if is_empty(b) else b) for a, b in cells)


def new_category(column: Hashable, value: Any, row: int | None = None) -> Category:
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"{values.describe('feature', column, row)} is a {type(value).__name__}; a category "
            "must be hashable"
        ) from None
    is_numpy = isinstance(value, np.generic) and value.dtype.kind in "biufU"
    value = value.item() if is_numpy else value
    return Category(column, tidy(value) if type(value) is str else value)


def is_number_or_date(text: str) -> bool:
    text = text.strip()
    return len(text) <= _LONGEST_NUMBER_OR_DATE and (
        values.is_plain_number(text) or _NUMBER_OR_DATE.fullmatch(text) is not None
    )


def is_code(value: Any) -> bool:
    """Whether this can only be a category because its column was declared to hold them."""
    if isinstance(value, enum.Enum):
        return False
    return not isinstance(value, str) or is_number_or_date(value)


def surplus_of_words(distinct: Iterable[Any]) -> int:
    """By how many a column's values that are plainly categories outnumber its codes.

    While they do, text such as "36000" is one more category, and not a number left unparsed.
    """
    return sum(
        -1 if is_code(value) else not (isinstance(value, str) and _GAP.fullmatch(value.strip()))
        for value in distinct
    )


def are_words_and_codes(distinct: Collection[Any]) -> bool:
    """Whether some of a column's values are codes, but no more than are plainly categories."""
    return any(map(is_code, distinct)) and surplus_of_words(distinct) >= 0


def _subject(column: Hashable, value: Any, row: int | None) -> str:
    shown = f"the text {str(value)[:40]!r}" if isinstance(value, str) else repr(value)[:60]
    return f"{values.describe('feature', column, row)} is {shown}"


def unparsed(column: Hashable, text: str, row: int | None) -> TypeError:
    return TypeError(
        f"{_subject(column, text, row)}, which reads as a number or a date: "
        f"{values.cure_for_text(text)}"
    )


def among_numbers(column: Hashable, value: Any, row: int | None) -> TypeError:
    return TypeError(
        f"{_subject(column, value, row)}, but the feature has held numbers: turn the cell into a "
        "number or None with converters=, or list the feature in nominal_attributes if all its "
        "values are categories"
    )


def among_categories(column: Hashable, value: Any, row: int | None, other: Any) -> TypeError:
    return TypeError(
        f"{_subject(column, value, row)}, but the feature has held categories, such as "
        f"{other!r:.60}: list it in nominal_attributes if all its values are such, or else turn "
        "its text into numbers or None with converters="
    )


def named_twice(name: Hashable) -> ValueError:
    return ValueError(f"{name!r} names both a feature and a category: rename the feature")


def lacking(columns: list[Hashable], unknown: list[Hashable]) -> ValueError:
    """The error for a frame without these columns. `unknown` are those new to the model."""

    def listed(names: list[Hashable]) -> str:
        return ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)

    return ValueError(
        f"X lacks the column{'s' * (len(columns) > 1)} {listed(columns)}, which nearly every "
        "learned row had"
        + (f", and has the new {listed(unknown)}" if unknown else "")
        + ": restore the name, or give a column of None if the values are missing"
    )


def other_width(width: int, columns: list[Hashable]) -> ValueError:
    return ValueError(
        f"this array has {width} columns, but the model has learned from {len(columns)} named ones "
        f"({columns[0]!r}, ...): pass those in their order, or a frame or dicts"
    )
