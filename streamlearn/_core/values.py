"""What counts as a number, a label or a target, and what to tell the user otherwise."""

import datetime
import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

# Squares of values up to this size can be summed over any stream without overflow.
LARGEST = 1e100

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


def describe(kind: str, name: Any, row: int | None = None) -> str:
    """The subject of an error message, such as "feature 'age' in row 3"."""
    subject = kind if name is None else f"{kind} {name!r}"
    return subject if row is None else f"{subject} in row {row}"


def to_number(value: Any, subject: str) -> float:
    """The value as a float, which is NaN if it is missing."""
    if is_null(value):
        return math.nan
    if isinstance(value, str | bytes | bytearray):
        raise TypeError(f"{subject} is the text {value[:40]!r}: {_cure_for_text(value)}")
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


def _cure_for_text(text: str | bytes | bytearray) -> str:
    if not text.strip():
        return (
            "pass None for an empty cell, as with "
            "converters={name: lambda cell: float(cell) if cell.strip() else None}"
        )
    if is_plain_number(text):
        return "parse it first, as with converters={name: float} in river.stream.iter_csv"
    if isinstance(text, str) and re.fullmatch(r"\W*\d[\d\s.,']*\W*", text):
        return (
            "if it is a number, parse its separators and signs with converters=, or with decimal= "
            "and thousands= in pandas; drop an id or a date with river.compose.Discard"
        )
    return (
        "encode a category with river.preprocessing.OneHotEncoder, drop an id or a date with "
        "river.compose.Discard, or turn a bad cell into a number or None with converters="
    )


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
    if type(y) is float and -LARGEST <= y <= LARGEST:
        return y
    return _required_number(y, describe("the target", name, row))


def to_weight(w: Any, row: int | None = None) -> float:
    """A sample weight as a float. It must be present, finite and not negative."""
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
    if type(y) in (str, int, bool):
        return y
    subject = describe("the target", None, row)
    if is_null(y):
        raise ValueError(f"{subject} is missing: skip this sample, or only predict on it")
    try:
        hash(y)
    except TypeError:
        raise TypeError(f"{subject} is a {type(y).__name__}; a label must be hashable") from None
    return y
