"""Small generated logs, and a plain loop that runs one in honest order."""

import datetime as dt
import heapq
import random

import numpy as np

START = dt.datetime(2024, 1, 1)


def at(days):
    return START + dt.timedelta(seconds=round(days * 86_400))


def orders(n, seed=0, numeric=False):
    """(row, label, label time). The shop, the words and the amount all matter."""
    rng = random.Random(seed)
    quality = [rng.gauss(0, 1) for _ in range(40)]
    log = []
    for i in range(n):
        shop, word = rng.randrange(40), rng.choice(["broken", "lovely", "plain"])
        amount = round(rng.lognormvariate(3, 1), 2)
        score = quality[shop] + 1.5 * (word == "broken") + 0.8 * (np.log(amount) - 3)
        filler = " ".join(f"w{rng.randrange(50)}" for _ in range(4))
        row = {
            "at": at(i / 50),
            "shop": f"s{shop}",
            "note": f"{filler} {word}",
            "amount": amount,
            "colour": rng.choice("rgb"),
            "due": at(i / 50 + rng.randrange(1, 9)),
        }
        y = float(score + rng.gauss(0, 0.5)) if numeric else bool(score + rng.gauss(0, 0.5) > 0.5)
        log.append((row, y, at(i / 50 + rng.expovariate(2))))
    return log


def as_table(log):
    return [row | {"y": y, "known": known} for row, y, known in log]


def counts(model):
    """The rows that have had their label, and those that await it."""
    return model._learned()["rows"], model._learned()["open rows"]


def ask(model, row, **options):
    if hasattr(model, "predict_proba_one"):
        return model.predict_proba_one(row, **options)
    return model.predict_one(row, **options)


def run(model, log, keyed=True, coming=None, first=0, asking=ask):
    """The answers. `coming` holds the labels not yet given, and may be carried to a later call."""
    coming, answers = [] if coming is None else coming, []
    for key, (row, y, known) in enumerate(log, first):
        while coming and coming[0][0] < row["at"]:
            _, old, old_row, label = heapq.heappop(coming)
            model.learn_key(old, label) if keyed else model.learn_one(dict(old_row), label)
        answers.append(asking(model, row, key=key if keyed else None))
        if known is not None:
            heapq.heappush(coming, (known, key, row, y))
    return answers


def flat(exported):
    """An export as one dict of plain values, to compare."""
    if isinstance(exported, dict):
        return {name: flat(value) for name, value in exported.items()}
    return exported.tobytes() if isinstance(exported, np.ndarray) else exported


def state_of(model):
    return flat(model._state.export())
