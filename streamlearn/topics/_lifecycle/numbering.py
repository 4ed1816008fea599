"""Gives a model's topics the numbers that were used for them before it had learned."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Export = dict[str, Any]


def renumber(
    export: Export, shares: NDArray[Any], told: NDArray[Any], held: Collection[int]
) -> None:
    """Reorder the topics so that some documents' `shares` vary most like those that were `told`.

    Topics that are `held`, or spare, keep their numbers.
    """
    dictionary, roster, head = export["dictionary"], export["roster"], export["head"]
    order = np.arange(len(dictionary["in_use"]))  # the trials come last, and stay
    topics = order[: shares.shape[1]]
    free = np.setdiff1d(np.flatnonzero(dictionary["in_use"][topics]), list(held))
    covariances = (told - told.mean(axis=0))[:, free].T @ shares[:, free]
    topics[free] = free[linear_sum_assignment(covariances, maximize=True)[1]]

    for name in "counts", "totals":
        dictionary[name] = dictionary[name].take(order, -1)
    for name in head.keys() & {"weights", "averages", "owners", "usual_shares"}:
        head[name] = head[name].take(topics, -1)
    roster["usage"] = roster["usage"][topics]
    for part in "top_words", "seeds":
        roster[part] = {name: table[topics] for name, table in roster[part].items()}
    new_numbers = np.append(np.argsort(topics), -1)  # and -1 stands for no topic
    hosts, facts = export["trials"]["hosts"], roster["event_log"]["entries"]["facts"]
    hosts[:], facts[:, 1::2] = new_numbers[hosts], new_numbers[facts[:, 1::2]]
