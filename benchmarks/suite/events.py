from typing import Any

import numpy as np

from streamlearn import events

N_ROWS = 4000


def orders(numeric: bool) -> list[dict[str, Any]]:
    """Ids, words and an amount, with an outcome that is known about 100 rows later."""
    rng = np.random.default_rng(0)
    users, words = rng.integers(300, size=N_ROWS), rng.integers(200, size=(N_ROWS, 8))
    amounts = rng.lognormal(3, 1, N_ROWS)
    scores = rng.normal(size=300)[users] + (words < 10).sum(axis=1) + np.log(amounts) - 3.4
    y = scores + rng.normal(size=N_ROWS)
    return [
        {
            "at": 60.0 * i,
            "user": f"u{users[i]}",
            "note": " ".join(f"w{word}" for word in words[i]),
            "amount": float(amounts[i]),
            "y": float(y[i]) if numeric else bool(y[i] > 0),
            "known": 60.0 * (i + rng.exponential(100)),
        }
        for i in range(N_ROWS)
    ]


class Events:
    params = ("EventClassifier", "EventRegressor")
    param_names = ("model",)

    def setup(self, name: str) -> None:
        self.log = orders(name == "EventRegressor")

    def _replay(self, name: str) -> events.Replay:
        return events.replay(getattr(events, name)("at"), self.log, "y", "known", progress=False)

    def time_replay(self, name: str) -> None:
        self._replay(name)

    def peakmem_replay(self, name: str) -> None:
        self._replay(name)

    def track_loss_over_baseline(self, name: str) -> float:
        result = self._replay(name)
        return result.loss / result.baseline
