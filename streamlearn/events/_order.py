"""Honest order: before a row is asked, the model gets exactly the labels known before its time."""

import heapq
import math
from collections.abc import Hashable
from typing import Any

from streamlearn.events import _cells, _notices
from streamlearn.events._running_mean import RunningMean


class HonestOrder:
    """Takes rows in the order of their times, each with its label and when that became known."""

    def __init__(self, model: Any) -> None:
        self._model, self._state = model, model._state
        self._coming: list[tuple[float, int, Any, float]] = []
        self.running_mean = RunningMean(model._classifies)
        self.time = -math.inf  # of the last row, in seconds
        self.n_too_late = 0  # labels that came after their rows' wait

    def ask(
        self, x: Any, y: Any, known_at: float | None, weight: float = 1.0, key: Hashable = None
    ) -> tuple[Any, int]:
        """The answer, and the event's serial number. `y` is a checked label, or None.

        A label whose time is not known comes at the end, unless the row's wait is over by then.
        """
        self.time = _cells.seconds(x.get(self._model.time), self._model.time)
        while self._coming and self._coming[0][0] < self.time:
            self._hand_over()
        answer, serial = self._state.ask(x, key, True)
        if y is not None:
            known_at = math.inf if known_at is None else max(known_at, self.time)
            heapq.heappush(self._coming, (known_at, serial, y, weight))
        if self._state.has_news():
            _notices.announce(self._state)
        return answer, serial

    def finish(self) -> None:
        """Hand over the labels that came after the last row."""
        while self._coming:
            self._hand_over(is_last=True)
        self._state.catch_up()
        _notices.announce(self._state)

    def _hand_over(self, is_last: bool = False) -> None:
        known_at, serial, y, weight = heapq.heappop(self._coming)
        now = known_at if is_last and known_at < math.inf else -math.inf
        if self._state.learn_serial(serial, y, weight, now):
            self.running_mean.add(y)
        else:
            self.n_too_late += 1
