"""Categories and labels that are written in more than one way."""

import unicodedata
import warnings
from collections.abc import Hashable

import numpy as np

_MOST_REMEMBERED = 10_000


def tidy(text: str) -> str:
    """Without outer spaces, and in one Unicode form. Neither can be seen, so neither may matter."""
    return unicodedata.normalize("NFC", text.strip())


class Spellings:
    """Warns, once for each subject, of two values that differ only in case or in being text.

    "Male" beside "male" is probably a slip, but "A" beside "a" may be two grades. So they stay
    apart. This is no part of a model's state.
    """

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], Hashable] = {}
        self._told: set[str] = set()

    def remember(self, subject: str, value: Hashable) -> Hashable:
        """Returns the first value that was written like this one."""
        is_number = isinstance(value, int | np.bool_) and abs(int(value)) < 2**63
        if not (is_number or isinstance(value, str)):
            return value
        key = subject, tidy(str(value)).casefold()
        if len(self._first) < _MOST_REMEMBERED:
            return self._first.setdefault(key, value)
        return self._first.get(key, value)

    def check(self, subject: str, value: Hashable) -> None:
        first = self.remember(subject, value)
        if first != value and subject not in self._told:
            self._told.add(subject)
            warnings.warn(
                f"{subject} is {value!r} here and {first!r} earlier, and the model keeps them "
                "apart: if they mean the same, write them alike",
                stacklevel=2,
            )
