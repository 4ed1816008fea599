"""What counts as a number, a label or a target, and what to tell the user otherwise."""

import datetime
import math
import numbers
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn._core.spelling import tidy

# Squares of values up to this size can be summed over any stream without overflow.
LARGEST = 1e100
_PLAIN_NUMBERS = float, int, np.float64, np.int64

_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_null(value: Any) -> bool:
    """Whether this is None, NaN or one of pandas' nulls."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    try:
        return bool(value != value)
    except ArithmeticError:  # a signalling Decimal NaN
        return True
    except ValueError:  # an array
        return False


def is_empty(value: Any) -> bool:
    """Whether a category or a label is missing."""
    return not value.strip() if isinstance(value, str) else is_null(value)


def describe(kind: str, name: Any, row: int | None = None) -> str:
    """The subject of an error message, such as "feature 'age' in row 3"."""
    subject = kind if name is None else f"{kind} {name!r}"
    return subject if row is None else f"{subject} in row {row}"


def to_number(value: Any, subject: str) -> float:
    """The value as a float, which is NaN if it is missing."""
    if is_null(value):
        return math.nan
    if isinstance(value, str | bytes | bytearray):
        raise _text_refused(value, subject)
    if isinstance(value, _DATES):
        raise TypeError(
            f"{subject} is the date or time {value}: turn it into numbers such as the hour or the "
            "weekday, or drop it with river.compose.Discard"
        )
    try:
        if isinstance(value, complex | np.complexfloating) or np.ndim(value):
            raise TypeError
        number = float(value)
    except OverflowError:
        raise ValueError(f"{subject} is too large for a float: rescale it") from None
    except (TypeError, ValueError):
        raise TypeError(f"{subject} is a {type(value).__name__}, not a real number") from None
    return number


def _text_refused(text: str | bytes | bytearray, subject: str) -> TypeError:
    shown = str(text[:40]) if isinstance(text, str) else text[:40]
    cure = cure_for_text(text, subject.startswith("feature"))
    return TypeError(f"{subject} is the text {shown!r}: {cure}")


def cure_for_text(text: str | bytes | bytearray, is_feature: bool = True) -> str:
    if not text.strip():
        return (
            "pass None for an empty cell, as with "
            "converters={name: lambda cell: float(cell) if cell.strip() else None}"
        )
    if is_plain_number(text):
        cure = "parse it first, as with converters={name: float} in river.stream.iter_csv"
    elif isinstance(text, str) and re.fullmatch(r"\W*\d[\d\s.,']*\W*", text):
        cure = (
            "if it is a number, parse its separators and signs with converters=, or with decimal= "
            "and thousands= in pandas"
        )
    elif is_feature:
        return (
            "turn a bad cell into a number or None with converters=, drop an id or a date with "
            "river.compose.Discard, or name a column of categories in nominal_attributes (or "
            "encode it with river.preprocessing.OneHotEncoder)"
        )
    else:
        return "it must be a number, so mend this bad cell or leave its row out"
    if is_feature:
        cure += (
            "; name a column of codes in nominal_attributes, and drop an id or a date with "
            "river.compose.Discard"
        )
    return cure


def bad_cell(cells: list[Any], kind: str, name: Any, empty_is_missing: bool = False) -> Any:
    """One bad cell makes a reader leave a whole column as text: the error that blames it, if so."""
    texts = [(row, cell) for row, cell in enumerate(cells) if isinstance(cell, str)]
    n_numbers = sum(is_plain_number(text) for _, text in texts)
    n_numbers += sum(isinstance(cell, numbers.Real) and not is_null(cell) for cell in cells)
    if n_numbers:
        for row, text in texts:
            if not is_plain_number(text) and (text.strip() or not empty_is_missing):
                return _text_refused(text, describe(kind, name, row))
    return None


def is_plain_number(text: str | bytes | bytearray) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def out_of_range(value: float, subject: str, largest: float = LARGEST) -> ValueError:
    """The error for a number that is infinite, too large, or negative where it is a count."""
    if math.isinf(value):
        return ValueError(f"{subject} is {value}: values must be finite; None marks a missing one")
    if abs(value) > largest:
        return ValueError(
            f"{subject} is {value:g}, which would overflow the model: rescale it to within "
            f"{largest:g}"
        )
    return ValueError(f"{subject} is {value:g}, but it cannot be negative")


def to_target(y: Any, name: Any = None, row: int | None = None) -> float:
    """A regression target as a float. It must be present and finite."""
    if type(y) in _PLAIN_NUMBERS and -LARGEST <= y <= LARGEST:
        return float(y)
    return _required_number(y, describe("the target", name, row))


def to_weight(w: Any, row: int | None = None) -> float:
    """A sample weight as a float. It must be present, finite and not negative."""
    if type(w) in _PLAIN_NUMBERS and 0 <= w <= LARGEST:
        return float(w)
    subject = describe("the sample weight", None, row)
    weight = _required_number(w, subject)
    if weight < 0:
        raise out_of_range(weight, subject)
    return weight


def _required_number(value: Any, subject: str) -> float:
    number = to_number(value, subject)
    if math.isnan(number):
        raise ValueError(f"{subject} is missing: skip this sample, or only predict on it")
    if abs(number) > LARGEST:
        raise out_of_range(number, subject)
    return number


def to_label(y: Any, row: int | None = None) -> Hashable:
    """A class label. It must be present and hashable."""
    if type(y) in (int, bool):
        return y
    if hasattr(y, "as_py"):  # an Arrow scalar
        y = y.as_py()
    if type(y) in (str, np.str_) and (text := tidy(y)):
        return y if text == y else text
    subject = describe("the target", None, row)
    if is_empty(y):
        raise ValueError(f"{subject} is missing: skip this sample, or only predict on it")
    try:
        hash(y)
    except TypeError:
        raise TypeError(f"{subject} is a {type(y).__name__}; a label must be hashable") from None
    return y
