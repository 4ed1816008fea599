"""The loss of a model's answers beside the running mean's, in all and over time."""

import math
from typing import Any

LEAST_PROBABILITY = 1e-4  # so that one class that is new cannot make the loss infinite
MOST_PERIODS = 100


class Scorecard:
    """The log loss, or the root mean squared error. Its memory does not grow with the rows."""

    def __init__(self, classifies: bool) -> None:
        self.classifies, self.n_scored = classifies, 0
        self._periods: list[list[Any]] = []  # each the last time, the rows, and the two sums
        self._period_rows = 1

    def add(self, time: Any, y: Any, answer: Any, baseline: Any) -> None:
        if not self._periods or self._periods[-1][1] >= self._period_rows:
            self._begin_period()
        self.n_scored += 1
        period = self._periods[-1]
        period[0] = time
        period[1] += 1
        period[2] += self._miss(y, answer)
        period[3] += self._miss(y, baseline)

    def _begin_period(self) -> None:
        if len(self._periods) == MOST_PERIODS:
            pairs = zip(self._periods[::2], self._periods[1::2], strict=True)
            self._periods = [[b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]] for a, b in pairs]
            self._period_rows *= 2
        self._periods.append([None, 0, 0.0, 0.0])

    def _miss(self, y: Any, answer: Any) -> float:
        if self.classifies:
            return -math.log(max(answer.get(y, 0.0), LEAST_PROBABILITY))
        return (y - answer) ** 2

    def _mean(self, total: float, n_rows: int) -> float:
        mean = total / n_rows if n_rows else math.nan
        return mean if self.classifies else math.sqrt(mean)

    @property
    def loss(self) -> float:
        return self._mean(sum(period[2] for period in self._periods), self.n_scored)

    @property
    def baseline(self) -> float:
        return self._mean(sum(period[3] for period in self._periods), self.n_scored)

    def over_time(self) -> dict[str, list[Any]]:
        """For each period of equally many rows: its last time, its rows, and the two losses."""
        return {
            "time": [period[0] for period in self._periods],
            "rows": [period[1] for period in self._periods],
            "loss": [self._mean(period[2], period[1]) for period in self._periods],
            "baseline": [self._mean(period[3], period[1]) for period in self._periods],
        }
