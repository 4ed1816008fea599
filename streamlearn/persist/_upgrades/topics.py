"""Older formats of the topic models."""

from typing import Any

import numpy as np

from streamlearn.persist._upgrades import reading
from streamlearn.persist._upgrades.stored import Stored

N_TRIALS, N_TOP_WORDS = 4, 10


def from_format_1(stored: Stored) -> None:
    """Topics were started in order. There were no trials, events or sample weights."""
    if stored.name == "SAGEClassifier":
        return
    state, dictionary = stored.state, stored.state["dictionary"]
    n_topics = dictionary["n_topics"] = len(dictionary["totals"])
    dictionary["in_use"] = (np.arange(n_topics) < dictionary.pop("n_seeded")).astype(np.uint8)
    words = _top_words(dictionary["counts"])
    state["roster"] = {
        "leaders": {"words": words, "is_founder": (words >= 0).astype(np.uint8)},
        "journal": {
            "n_documents": dictionary["n_documents"],
            "facts": np.zeros((0, 4), np.int64),
            "words": np.zeros((0, N_TOP_WORDS), np.int32),
            "names": [],
        },
        "usage": np.zeros(n_topics),
        "allowances": np.zeros(n_topics),
    }
    state["trials"] = {"ages": np.zeros(0), "gains": np.zeros(0), "hosts": np.zeros(0, np.int32)}
    state["trials"] |= {"n_judged": 0, "mean": 0.0, "variance": 0.0}
    state["mean_weight"] = 1.0
    if stored.name.endswith("Regressor"):
        state["head"]["total_weight"] = float(state["head"]["n_targets"])
    elif stored.name.endswith("Classifier"):
        _count_classes(state["head"], stored.parameters["horizon"] or np.inf)


def _top_words(counts: Any) -> Any:
    counts = _padded(counts.T, N_TOP_WORDS)
    best = np.argsort(-counts, axis=1, kind="stable")[:, :N_TOP_WORDS]
    return np.where(np.take_along_axis(counts, best, 1) > 0, best, -1).astype(np.int32)


def _count_classes(head: dict[str, Any], horizon: float) -> None:
    """Take the classes as equally common, and give each topic to the one that it favours."""
    even = np.ones(len(head["averages"])) / max(len(head["averages"]), 1)
    head["seen"], head["lately"] = even * min(head["n_labelled"], horizon), even
    head["owners"] = np.pad(head["averages"], ((1, 0), (0, 0))).argmax(axis=0).astype(np.int32) - 1


def from_format_2(stored: Stored) -> None:
    if stored.name == "SAGEClassifier":
        return
    state = stored.state
    dictionary, roster, trials = state["dictionary"], state["roster"], state["trials"]
    dictionary["corpus_weight"] = dictionary.pop("presence")
    dictionary["frequencies"] = dictionary.pop("presences")
    n_columns = len(roster["usage"]) + N_TRIALS
    for name in dictionary.keys() & {"counts", "totals", "in_use", "pair_totals", "normalisers"}:
        dictionary[name] = _padded(dictionary[name], n_columns, fill=name == "normalisers")
    for name in ("ages", "gains", "hosts"):
        trials[name] = _padded(trials[name], N_TRIALS)
    if stored.name == "SAGE":
        dictionary["n_facets"] = len(dictionary["pair_totals"])

    leaders, journal = roster.pop("leaders"), roster.pop("journal")
    roster["top_words"] = {"words": leaders["words"], "is_original": leaders["is_founder"]}
    roster["event_log"] = {"n_documents": journal.pop("n_documents"), "entries": journal}
    roster["seeds"] = {"allowances": roster.pop("allowances")}

    if (head := state.setdefault("head", None)) is not None:
        head["n_outputs"] = len(head["weights"])
    if stored.name.endswith("Classifier"):
        head |= {"recent": head.pop("lately"), "label": 0, "run": 0}
    state["guard"] = state["word_effects"] = None
    if stored.name.endswith("Regressor"):
        head["moments"] = np.array([head["total_weight"], head["mean"], head["variance"]])
        head["usual_target"], head["usual_shares"] = 0.0, np.zeros(len(roster["usage"]))
        width = reading.width_of(state)
        state["guard"] = reading.guard_from_wild(None, 1, width)
        state["word_effects"] = {"effects": np.zeros(width), "errors": np.zeros((width, 3))}
        state["word_effects"]["usual"] = np.zeros(3)


def _padded(table: Any, width: int, fill: int = 0) -> Any:
    """With at least this many columns."""
    missing = max(width - table.shape[-1], 0)
    return np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, missing)], constant_values=fill)
