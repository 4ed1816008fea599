"""Joins the exports of models that began as copies of one, and then learned separate shards."""

import itertools
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from streamlearn.topics._kernels import balance, decay
from streamlearn.topics._lifecycle.events import merged_roster

Export = dict[str, Any]
Array = NDArray[Any]


class _Names:
    """The words and labels of several exports, and their tables laid out over all of them."""

    def __init__(self, exports: list[Export]) -> None:
        self.words = _numbered(export["features"]["names"] for export in exports)
        self.labels = _numbered(export["labels"] for export in exports)

    def by_word(self, export: Export, table: Array) -> Array:
        features = export["features"]
        return _spread(table[features["slots"]], features["names"], self.words)

    def by_label(self, export: Export, table: Array) -> Array:
        return _spread(table, export["labels"], self.labels)

    def by_facet(self, export: Export, table: Array) -> Array:
        """For a table whose first row belongs to documents without a facet."""
        return np.vstack([table[:1], self.by_label(export, table[1:])])

    def heaviest(
        self, counts: Array, max_words: int, held: Iterable[Hashable] = ()
    ) -> tuple[Array, Export]:
        """The rows that fit under the cap, those `held` first, and the export of the names."""
        mass = counts.sum(axis=1)
        mass[[self.words[word] for word in held]] = np.inf
        kept = np.sort(np.argsort(-mass, kind="stable")[: min(max_words, np.count_nonzero(mass))])
        words, slots = list(self.words), np.arange(len(kept), dtype=np.int32)
        features = {"names": [words[i] for i in kept], "slots": slots, "free": slots[:0]}
        return kept, {"features": features, "labels": list(self.labels)}


def _numbered(lists: Iterable[list[Hashable]]) -> dict[Hashable, int]:
    names = dict.fromkeys(name for names in lists for name in names)
    return {name: number for number, name in enumerate(names)}


def _spread(table: Array, names: list[Hashable], numbers: dict[Hashable, int]) -> Array:
    spread = np.zeros((len(numbers), *table.shape[1:]))
    spread[[numbers[name] for name in names]] = table
    return spread


def _with_gains(tables: Iterable[Any], worths: list[float]) -> Any:
    """The first table, plus what each of the others has gained over it.

    `worths` says what is left of the first table in the result, and then in each of the others.
    """
    tables = iter(tables)
    start = next(tables)
    gains = (np.maximum(t - worth * start, 0) for t, worth in zip(tables, worths[1:], strict=True))
    return sum(gains, worths[0] * start)


def merge_counts(start: Export, shards: list[Export], max_words: int) -> Export:
    """`SAGEClassifier`'s counts, which are exact while no word has been evicted."""
    exports = [start, *shards]
    names, worths = _Names(exports), [1.0] * len(exports)
    tables = (names.by_word(e, names.by_label(e, e["counts"].T).T) for e in exports)
    counts = _with_gains(tables, worths)
    seen = _with_gains((names.by_label(e, e["n_documents"]) for e in exports), worths)
    kept, merged = names.heaviest(counts, max_words)
    return merged | {"counts": counts[kept], "n_documents": seen}


def merge_topics(
    start: Export,
    shards: list[Export],
    horizon: float,
    max_words: int,
    seed_words: dict[int, list[Hashable]],
) -> Export:
    """Match each shard's topics to the others', add up their counts, and average their heads.

    Trials that are under way are left out.
    """
    n_topics, n_trials = len(start["roster"]["usage"]), len(start["trials"]["ages"])
    exports = [start, *shards]
    names = _Names(exports)
    ages = [export["dictionary"]["n_documents"] for export in exports]
    age = ages[0] + sum(max(other - ages[0], 0) for other in ages[1:])
    worths = [decay(ages[0], stop, horizon) for stop in (age, *ages[1:])]

    def field(export: Export, name: str) -> Any:
        return export["dictionary"][name] / export["dictionary"]["weight"]

    tables = [names.by_word(e, field(e, "counts")[:, :n_topics]) for e in exports]
    in_use = np.max([e["dictionary"]["in_use"][:n_topics] for e in exports], axis=0)
    free = np.setdiff1d(np.arange(n_topics), list(seed_words))
    orders = _matched(tables, [_outputs(names, e) for e in exports], free)
    counts = _with_gains((t[:, o] for t, o in zip(tables, orders, strict=True)), worths)
    kept, merged = names.heaviest(counts, max_words, itertools.chain(*seed_words.values()))
    counts = counts[kept]
    corpus_weight = float(_with_gains((field(e, "corpus_weight") for e in exports), worths))
    frequencies = _with_gains((names.by_word(e, field(e, "frequencies")) for e in exports), worths)
    merged["dictionary"] = {
        "counts": _widened(counts, n_trials),
        "totals": _widened(counts.sum(axis=0), n_trials),
        "frequencies": np.minimum(frequencies[kept], corpus_weight),
        "corpus_weight": corpus_weight,
        "weight": 1.0,
        "n_documents": age,
        "in_use": _widened(in_use, n_trials),
        "random": start["dictionary"]["random"],
    }
    merged["roster"] = merged_roster(exports, merged["features"]["names"], counts)
    eldest = max(exports, key=lambda export: export["roster"]["event_log"]["n_documents"])
    merged["trials"] = eldest["trials"] | {
        name: np.zeros_like(eldest["trials"][name]) for name in ("ages", "gains", "hosts")
    }
    merged["mean_weight"] = eldest["mean_weight"]
    if "pair_totals" in start["dictionary"]:
        by_word = (
            names.by_word(e, names.by_facet(e, field(e, "facet_counts").T).T) for e in exports
        )
        by_topic = (
            names.by_facet(e, field(e, "pair_totals")[:, order])
            for e, order in zip(exports, orders, strict=True)
        )
        facet_counts, pairs = _with_gains(by_word, worths)[kept], _with_gains(by_topic, worths)
        merged["dictionary"] |= _unfitted_facets(facet_counts, pairs, counts, n_trials)
    merged["head"], merged["guard"] = None, eldest["guard"]
    merged["word_effects"] = start["word_effects"] and _merge_word_effects(names, exports, kept)
    if eldest["guard"] is not None:  # its clues are by slot
        clues = np.zeros((len(kept), eldest["guard"]["clues"].shape[1]))
        merged["guard"] = eldest["guard"] | {"clues": clues, "n_watched": 0.0}
    if start["head"] is not None:
        merge_heads = _merge_targets if "moments" in start["head"] else _merge_classes
        masses = [table.sum(axis=0)[order] for table, order in zip(tables, orders, strict=True)]
        merged["head"] = merge_heads(names, exports, orders, np.array(masses))
    return merged


def _widened(table: Array, n_trials: int) -> Array:
    """With empty columns for the trials, after the topics."""
    return np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, n_trials)])


def _outputs(names: _Names, export: Export) -> Array:
    """A row for each topic, of what the head predicts from it."""
    if export["head"] is None:
        return np.zeros((len(export["roster"]["usage"]), 0))
    averages = export["head"]["averages"]
    return (averages if "moments" in export["head"] else names.by_label(export, averages)).T


def _matched(tables: list[Array], outputs: list[Array], free: Array) -> list[Array]:
    """For each table, the order of its topics that best agrees with the tables before it.

    Topics agree in their words and in their outputs. Words alone would pair praise of a subject
    with blame of it, and the two would cancel. Only the `free` topics may change places.
    """
    pooled, pooled_outputs = np.zeros_like(tables[0]), np.zeros_like(outputs[0])
    orders, n_seeded = [], 0
    for table, output in zip(tables, outputs, strict=True):
        # Spare topics come last, and must stay there.
        n_seeded = max([n_seeded, *(np.flatnonzero(table[:, free].any(axis=0)) + 1)])
        order = np.arange(len(output))
        if pooled.any():
            means = pooled_outputs / np.maximum(pooled.sum(axis=0), 1e-300)[:, None]
            cost = cdist(means, output, "sqeuclidean") - _roots(pooled).T @ _roots(table)
            seeded = free[:n_seeded]
            order[seeded] = seeded[linear_sum_assignment(cost[np.ix_(seeded, seeded)])[1]]
        pooled += table[:, order]
        pooled_outputs += (table.sum(axis=0)[:, None] * output)[order]
        orders.append(order)
    return orders


def _roots(counts: Array) -> Array:
    """Unit columns, whose dot products are Bhattacharyya coefficients."""
    return np.sqrt(counts / np.maximum(counts.sum(axis=0), 1e-300))


def _unfitted_facets(facet_counts: Array, pairs: Array, counts: Array, n_trials: int) -> Export:
    pairs = np.ascontiguousarray(pairs)
    balance(pairs, facet_counts.sum(axis=0), counts.sum(axis=0))
    pairs = _widened(pairs, n_trials)
    return {
        "n_facets": len(pairs),
        "facet_counts": facet_counts,
        "facet_factors": np.ones_like(facet_counts),
        "pair_totals": pairs,
        "normalisers": np.ones_like(pairs),
        "next_sweep": 0,
    }


def _labelled(exports: list[Export], masses: Array) -> tuple[int, Array]:
    """How many labelled documents there have been, and each export's say in each topic's weight."""
    seen = np.array([export["head"]["n_labelled"] for export in exports])
    gains = np.maximum(seen - seen[0], 0)
    shares = gains / gains.sum() if gains.any() else np.eye(len(seen))[0]
    says = shares[:, None] * (masses / np.maximum(masses.sum(axis=1, keepdims=True), 1) + 1e-9)
    return int(seen[0] + gains.sum()), says / says.sum(axis=0)


def _merge_word_effects(names: _Names, exports: list[Export], kept: Array) -> Export:
    """Each shard's topics learned what its own effects left, so these are averaged as those are."""
    parts = [export["word_effects"] for export in exports]
    says = _labelled(exports, np.ones((len(exports), 1)))[1][:, 0]
    return {"usual": says @ [part["usual"] for part in parts]} | {
        name: sum(
            say * names.by_word(export, part[name])[kept]
            for say, export, part in zip(says, exports, parts, strict=True)
        )
        for name in ("effects", "errors")
    }


def _merge_classes(
    names: _Names, exports: list[Export], orders: list[Array], masses: Array
) -> Export:
    n_labelled, shares = _labelled(exports, masses)
    sharpness = [export["head"]["sharpness"] for export in exports]
    head: Export = {
        "n_outputs": len(names.labels),
        "label": 0,
        "run": 0,
        "n_labelled": n_labelled,
        "sharpness": float(
            np.clip(shares.mean(axis=1) @ sharpness, min(sharpness), max(sharpness))
        ),
    }
    for name in ("weights", "averages"):
        head[name] = sum(
            share * names.by_label(export, export["head"][name][:, order])
            for export, order, share in zip(exports, orders, shares, strict=True)
        )
    # A class's count is used only beside the others', so it matters little how the start aged.
    seen = _with_gains(
        (names.by_label(e, e["head"]["seen"]) for e in exports), [1.0] * len(exports)
    )
    # A topic goes to the class with the highest weight on it, or to none if no weight is positive.
    owners = np.pad(head["averages"], ((1, 0), (0, 0))).argmax(axis=0).astype(np.int32) - 1
    return head | {"seen": seen, "recent": seen / (seen.sum() or 1), "owners": owners}


def _merge_targets(
    names: _Names, exports: list[Export], orders: list[Array], masses: Array
) -> Export:
    n_labelled, shares = _labelled(exports, masses)
    heads = [export["head"] for export in exports]
    sizes, means, variances = np.transpose([head["moments"] for head in heads])
    sizes[0] *= 2 - len(heads)  # every shard has counted the start's targets
    parts = sizes / (sizes.sum() or 1)
    mean = float(parts @ means)
    variance = max(float(parts @ (variances + np.square(means - mean))), 0.0)
    says = shares.mean(axis=1)
    merged: Export = {
        "n_outputs": 1,
        "n_labelled": n_labelled,
        "moments": np.array([max(sizes.sum(), 0), mean, variance]),
        "usual_target": float(says @ [head["usual_target"] for head in heads]),
        "usual_shares": says @ [h["usual_shares"][o] for h, o in zip(heads, orders, strict=True)],
    }
    for name in ("weights", "averages"):
        # Topic shares sum to 1, so a change of mean moves into the weights.
        raw = sum(
            shares[i] * (math.sqrt(variances[i]) * head[name][:, orders[i]] + (means[i] - mean))
            for i, head in enumerate(heads)
        )
        merged[name] = raw / (math.sqrt(variance) or math.inf)
    return merged
