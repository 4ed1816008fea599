"""What a cell of a raw row holds: a number, a time or text, or else what to tell the user."""

import datetime as dt
import enum
import math
import numbers
import re
import unicodedata
import uuid
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn._core import values

# What a column has held, or was named as. The kernel's `columns.pxi` has the same bits.
NUMBER, FRACTION, TYPED, DATE, TEXT, WORDS, NAMED_ENTITY, NAMED_TEXT = (1 << i for i in range(8))

_EPOCH = dt.datetime(1970, 1, 1)
LATEST = 1e11  # Unix seconds, in the year 5138
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OTHER_DATE = re.compile(r"(\d\d?[/.-]\d\d?[/.-]\d{4}|\d{1,4}/\d\d?/\d\d?)([ T,].*)?")
_NUMBER = re.compile(
    r"(?P<sign>[-+]?)[$€£]?(?P<digits>(0|[1-9]\d{0,40})(\.\d+)?([eE][-+]\d\d)?"
    r"|[1-9]\d{0,2}(,\d{3})+\.\d+) ?[%€]?",
    re.ASCII,
)
# A comma, or a point before three digits, is the decimal sign in some places and not in others.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[$€£]?[\d.,' ]*\d,\d+ ?[%€]?|[-+]?[$€£]?[1-9]\d{0,2}\.\d{3}")


def seconds(moment: Any, name: Hashable) -> float:
    """A time as Unix seconds. One without a zone is read as UTC."""
    if isinstance(moment, str):
        moment = _parsed(moment.strip(), name)
    if values.is_null(moment):
        raise ValueError(f"the time {name!r} is missing: every row needs one")
    if isinstance(moment, dt.datetime):
        return (moment - _EPOCH).total_seconds() if moment.tzinfo is None else moment.timestamp()
    if isinstance(moment, dt.date):
        return (moment - _EPOCH.date()).total_seconds()
    if isinstance(moment, np.datetime64):
        return int(moment.astype("datetime64[us]").astype(np.int64)) / 1e6
    if isinstance(moment, bool) or not isinstance(moment, numbers.Number):
        raise TypeError(f"the time {name!r} is a {type(moment).__name__}, not a date or a time")
    if not abs(number := values.to_number(moment, f"the time {name!r}")) < LATEST:
        raise ValueError(
            f"the time {name!r} is {moment}, too large for Unix seconds: if it counts "
            "milliseconds, divide it by 1000"
        )
    return number


def _parsed(text: str, name: Hashable) -> dt.datetime | None:
    try:
        return dt.datetime.fromisoformat(text) if text else None
    except ValueError:
        raise ValueError(
            f"{name!r} is the text {text[:40]!r}, which is no ISO time such as "
            "'2024-03-31T14:05': parse it first, as with pandas.to_datetime and its format"
        ) from None


def interpret(cell: Any, name: Hashable, held: int) -> tuple[int, Any]:
    """The kind of a cell, and its number, Unix seconds or text. A missing cell is of kind 0.

    `held` is what its column has held so far, or was named as.
    """
    if isinstance(cell, str) and not isinstance(cell, enum.Enum):
        return _of_text(unicodedata.normalize("NFC", cell).strip(), name, held)
    if isinstance(cell, list | set | frozenset):  # tags
        return _of_text(" ".join(sorted(map(str, cell))), name, held | NAMED_TEXT)
    if isinstance(cell, enum.Enum | uuid.UUID | bytes | tuple):
        return TEXT, str(cell)
    if values.is_null(cell):
        return 0, None
    if isinstance(cell, dt.date | np.datetime64):
        return _checked(DATE, seconds(cell, name), name, held)
    number = _to_number(cell, name)
    if held & (NAMED_ENTITY | NAMED_TEXT):
        return TEXT, str(int(cell) if number.is_integer() else number)
    is_exact = isinstance(cell, numbers.Integral)
    return _checked(NUMBER | TYPED, int(cell) if is_exact else number, name, held)


def _to_number(cell: Any, name: Hashable) -> float:
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, dt.time):
        return cell.hour + cell.minute / 60
    number = values.to_number(cell, f"column {name!r}")
    if math.fabs(number) > values.LARGEST:
        raise values.out_of_range(number, f"column {name!r}")
    return number


def _of_text(text: str, name: Hashable, held: int) -> tuple[int, Any]:
    if not text:
        return 0, None
    if held & (NAMED_ENTITY | NAMED_TEXT):
        return TEXT | (WORDS if held & NAMED_TEXT else 0), text
    if held & DATE or (not held & TEXT and _ISO_DATE.match(text) and _is_iso(text)):
        return _checked(DATE, seconds(text, name), name, held)
    written = _NUMBER.fullmatch(text)
    is_ambiguous = _OTHER_DATE.fullmatch(text) or _AMBIGUOUS_NUMBER.fullmatch(text)
    if written and (held & FRACTION or not is_ambiguous):
        digits = written["sign"] + written["digits"].replace(",", "")
        return NUMBER, int(digits) if written["digits"].isdigit() else _to_number(
            float(digits), name
        )
    if is_ambiguous and not held & TEXT:
        raise TypeError(
            f"column {name!r} is the text {text[:40]!r}, which reads as a number or a date in more "
            "than one way: parse it first, or name the column in entities if it is an id"
        )
    return _checked(TEXT, text, name, held)


def _is_iso(text: str) -> bool:
    try:
        dt.datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def _checked(kind: int, content: Any, name: Hashable, held: int) -> tuple[int, Any]:
    if held & TYPED and not kind & NUMBER:
        what = f"the text {content[:40]!r}" if kind == TEXT else "a date"
        raise TypeError(
            f"column {name!r} has held numbers, and is now {what}: pass None for a missing cell, "
            "or name the column in entities if it holds ids"
        )
    return kind, content
