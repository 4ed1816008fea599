"""A million events of 100,000 entities: the time a row as the log grows, and the peak memory."""

import resource
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.peers._measure import show
from streamlearn import events

N_ENTITIES, N_PERIODS, PERIOD, DELAY = 100_000, 5, 200_000, 1000


def periods() -> Iterator[tuple[str, float, float, float]]:
    rng, model, labels = np.random.default_rng(0), events.EventClassifier("at"), {}
    leanings = rng.normal(size=N_ENTITIES)
    for first in range(0, N_PERIODS * PERIOD, PERIOD):
        users, amounts = rng.integers(N_ENTITIES, size=PERIOD), rng.lognormal(3, 1, PERIOD)
        outcomes = leanings[users] + np.log(amounts) - 3 + rng.logistic(size=PERIOD) > 0
        spent = slowest = 0.0
        cells = zip(users.tolist(), amounts.tolist(), outcomes.tolist(), strict=True)
        for key, (user, amount, y) in enumerate(cells, first):
            row = {"at": 10.0 * key, "user": f"u{user}", "shop": f"s{key % 50}", "amount": amount}
            labels[key], start = y, time.process_time()
            model.predict_proba_one(row, key=key)
            if key >= DELAY:
                model.learn_key(key - DELAY, labels.pop(key - DELAY))
            spent += (step := time.process_time() - start)
            slowest = max(slowest, step)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        yield f"{first + PERIOD:,}", 1e6 * spent / PERIOD, 1e3 * slowest, peak


def main() -> None:
    show(
        "A long log",
        ["Events", "µs a row", "Slowest row, ms", "Peak of the process, MB"],
        periods(),
    )
