"""What the report needs of each answer, in memory that does not grow with the rows."""

import bisect
import math
import random
from collections import defaultdict
from typing import Any, NamedTuple

N_SAMPLED = 6000  # rows
_BINS_A_LOGIT = 8

MINUTE, HOUR, DAY = 60, 3600, 86_400
DELAYS = {
    "under a minute": MINUTE,
    "1 to 10 minutes": 10 * MINUTE,
    "10 to 60 minutes": HOUR,
    "1 to 3 hours": 3 * HOUR,
    "3 to 6 hours": 6 * HOUR,
    "6 to 24 hours": DAY,
    "1 to 3 days": 3 * DAY,
    "3 to 7 days": 7 * DAY,
    "7 to 30 days": 30 * DAY,
    "30 to 90 days": 90 * DAY,
    "90 to 365 days": 365 * DAY,
    "over a year": math.inf,
}
_DELAY_ENDS = list(DELAYS.values())


class Sampled(NamedTuple):
    place: int  # among the scored rows
    x: dict[Any, Any]
    y: Any
    delay: float | None
    is_covered: bool | None  # by its interval


class Calibration:
    """Claimed probabilities in narrow bins, each with its rows, claims' sum, and hits."""

    def __init__(self) -> None:
        self._bins: dict[int, list[float]] = defaultdict(lambda: [0, 0.0, 0])

    def add(self, claim: float, is_hit: bool) -> None:
        sums = self._bins[round(_BINS_A_LOGIT * math.log((claim + 1e-6) / (1.000001 - claim)))]
        sums[0] += 1
        sums[1] += claim
        sums[2] += is_hit

    def groups(self, n: int) -> list[tuple[int, float, float]]:
        """Up to n groups of about equally many rows: their rows, mean claim and share of hits."""
        total, seen = sum(sums[0] for sums in self._bins.values()), 0.0
        merged: dict[int, list[list[float]]] = defaultdict(list)
        for _, sums in sorted(self._bins.items()):
            merged[int(n * (seen + sums[0] / 2) / total)].append(sums)
            seen += sums[0]
        totals = (map(sum, zip(*bins, strict=True)) for bins in merged.values())
        return [(rows, claims / rows, hits / rows) for rows, claims, hits in totals]


class Tally:
    def __init__(self, classifies: bool) -> None:
        self.classifies, self.n_scored = classifies, 0
        self.sample: list[Sampled] = []  # uniform over the scored rows (Vitter's algorithm R)
        self.delays = [0] * len(DELAYS)
        self.likeliest = Calibration()
        self.by_class: dict[Any, Calibration] = defaultdict(Calibration)  # while there are two
        self.n_bounded = self.n_covered = 0
        self._random = random.Random(0)

    def add(
        self,
        x: dict[Any, Any],
        y: Any,
        answer: Any,
        bounds: tuple[float, float] | None,
        delay: float | None,
        n_scored: int,
    ) -> None:
        if delay is not None:
            self.delays[bisect.bisect(_DELAY_ENDS, delay)] += 1
        if n_scored == self.n_scored:
            return
        self.n_scored = n_scored
        is_covered = None
        if bounds is not None and math.isfinite(bounds[1] - bounds[0]):
            is_covered = bounds[0] <= y <= bounds[1]
            self.n_bounded += 1
            self.n_covered += is_covered
        if self.classifies and answer:
            likeliest = max(answer, key=answer.get)
            self.likeliest.add(answer[likeliest], y == likeliest)
            for label, claim in answer.items() if len(answer) == 2 else ():
                self.by_class[label].add(claim, y == label)
        row = Sampled(n_scored, x, y, delay, is_covered)
        if len(self.sample) < N_SAMPLED:
            self.sample.append(row)
        elif (slot := self._random.randrange(n_scored)) < N_SAMPLED:
            self.sample[slot] = row
