"""A run's scored rows from first to last, in periods, and the date at any place among them."""

import bisect
import datetime as dt
import itertools

import numpy as np

from streamlearn._command import wording
from streamlearn._command.report.charts import Axis
from streamlearn.events._scorecard import Scorecard

_N_TICKS = 5
_EARLIEST_UNIX_TIME = 1e8  # in 1973: a smaller number is a count of something


class Timeline:
    def __init__(self, card: Scorecard, has_times: bool) -> None:
        self._periods, self._power = card.over_time(), 1 if card.classifies else 2
        self._join_short_end()
        self.losses = self._periods["loss"]
        self.ends = [0, *itertools.accumulate(self._periods["rows"])]
        self._times = self._periods["time"]
        if has_times and isinstance(self._times[0], float) and self._times[0] > _EARLIEST_UNIX_TIME:
            self._times = [dt.datetime.fromtimestamp(time, dt.UTC) for time in self._times]
        self._has_times = has_times

    def _join_short_end(self) -> None:
        """A last period of a few rows would show as a cliff, and pass for a change."""
        rows = self._periods["rows"]
        if len(rows) > 1 and rows[-1] < rows[-2]:
            joined = {name: self.mean(name, -2, len(rows)) for name in ("loss", "baseline")}
            joined |= {"rows": rows[-2] + rows[-1], "time": self._periods["time"][-1]}
            self._periods = {name: [*self._periods[name][:-2], joined[name]] for name in joined}

    def mean(self, series: str, start: int, stop: int) -> float:
        """The "loss" or the "baseline" of these periods together."""
        losses, rows = (np.array(self._periods[name][start:stop]) for name in (series, "rows"))
        return float(np.average(losses**self._power, weights=rows) ** (1 / self._power))

    def points(self, series: str, n: int) -> list[tuple[float, float]]:
        edges = np.unique(np.linspace(0, len(self.losses), n + 1).round().astype(int))
        return [
            ((self.ends[start] + self.ends[stop]) / 2, self.mean(series, start, stop))
            for start, stop in itertools.pairwise(edges)
        ]

    def when(self, place: int) -> str:
        """The time of the period that ends at or after this many rows."""
        time = self._times[max(bisect.bisect_left(self.ends, place) - 1, 0)]
        if not isinstance(time, dt.datetime):
            return f"{'time' if self._has_times else 'row'} {wording.figure(time)}"
        is_short = self._times[-1] - self._times[0] < dt.timedelta(days=2 * _N_TICKS)
        return f"{time.day} {time:%b %H:%M}" if is_short else f"{time.day} {time:%b %Y}"

    def axis(self) -> Axis:
        places = np.array(self.ends)[np.linspace(1, len(self.losses), _N_TICKS).round().astype(int)]
        title = (
            "Rows in order of time, evenly spaced"
            if self._has_times
            else "Rows in the file's order"
        )
        return Axis(title, 0, self.ends[-1], {place: self.when(place) for place in places.tolist()})
