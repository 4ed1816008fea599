"""The way in for class labels."""

from collections.abc import Hashable, Iterable
from typing import Any

from streamlearn._core import frames, values
from streamlearn._core.spelling import Spellings

_PLAIN = (str, int, bool)
_MOST_REMEMBERED = 10_000


class LabelReader:
    """Checks and tidies a model's labels, and warns of one that is written like an earlier one."""

    def __init__(self, known: Iterable[Hashable]) -> None:
        self._spellings = Spellings()
        self._checked: set[Hashable] = set()
        for label in known:
            self._spellings.remember("the label", label)

    def one(self, y: Any, row: int | None = None) -> Hashable:
        if type(y) in _PLAIN and y in self._checked:
            return y
        label = values.to_label(y, row)
        if label not in self._checked:
            self._spellings.check("the label", label)
            if len(self._checked) < _MOST_REMEMBERED:
                self._checked.add(label)
        return label

    def many(self, y: Any, n_rows: int) -> list[Hashable]:
        return [self.one(label, row) for row, label in enumerate(frames.to_list(y, n_rows))]
