"""The baseline that any model should beat."""

from typing import Any

MEMORY = 5000  # labels


class RunningMean:
    """The mean of the recent labels, or their classes' shares."""

    def __init__(self, classifies: bool) -> None:
        self.classifies = classifies
        self.count = 0
        self._mean = 0.0
        self._shares: dict[Any, float] = {}

    def add(self, y: Any) -> None:
        self.count += 1
        rate = 1 / min(self.count, MEMORY)
        if not self.classifies:
            self._mean += rate * (y - self._mean)
            return
        self._shares = {label: share * (1 - rate) for label, share in self._shares.items()}
        self._shares[y] = self._shares.get(y, 0.0) + rate

    def answer(self) -> Any:
        return self._shares if self.classifies else self._mean
