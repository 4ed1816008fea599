"""The topic models on 20 Newsgroups as a feed gives it: in bursts, late, or uncleaned."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.corpora import Corpus, newsgroups, raw_posts
from benchmarks.peers._measure import show
from streamlearn import topics

K = 50
SEEDS = (0, 1, 2)
BURST = 50
N_LATE, LATE_FROM = 4, 6500


def in_bursts(y: Any, rng: np.random.Generator) -> Any:
    runs = [np.flatnonzero(y == label) for label in np.unique(y)]
    bursts = [run[start : start + BURST] for run in runs for start in range(0, len(run), BURST)]
    return np.concatenate([bursts[i] for i in rng.permutation(len(bursts))])


def by_class(y: Any, rng: np.random.Generator) -> Any:
    return np.concatenate([np.flatnonzero(y == label) for label in rng.permutation(np.unique(y))])


def held_back(y: Any, late: Any, rng: np.random.Generator) -> Any:
    early = np.flatnonzero(~np.isin(y, late))[:LATE_FROM]
    return np.concatenate([early, rng.permutation(np.setdiff1d(np.arange(len(y)), early))])


def bursts() -> Iterator[list[Any]]:
    for kind in topics.MedLDAClassifier, topics.MedSTCClassifier:
        scores = []
        for seed in SEEDS:
            corpus, rng = newsgroups().shuffled(seed), np.random.default_rng(seed)
            for order in slice(None), in_bursts(corpus.y, rng), by_class(corpus.y, rng):
                (model := kind(K, seed)).learn_many(corpus.X[order], corpus.y[order])
                scores.append(np.mean(model.predict_many(corpus.X_test) == corpus.y_test))
        yield [kind.__name__, *np.reshape(scores, (-1, 3)).mean(axis=0).tolist()]


def best_f1(model: Any, corpus: Corpus, labels: Any) -> float:
    """For each group, the F1 of the topic that best picks out its test documents; their mean."""
    chosen = model.transform_many(corpus.X_test).argmax(axis=1)[:, None] == np.arange(K)
    truth = corpus.y_test[:, None] == labels
    hits = truth.T.astype(float) @ chosen
    return float((2 * hits / np.add.outer(truth.sum(0), chosen.sum(0))).max(axis=1).mean())


def late_subjects() -> Iterator[list[Any]]:
    for kind in topics.STC, topics.LDA, topics.SAGE:
        scores = []
        for seed in SEEDS:
            corpus, rng = newsgroups().shuffled(seed), np.random.default_rng(seed)
            late = rng.choice(np.unique(corpus.y), N_LATE, replace=False)
            for order in slice(None), held_back(corpus.y, late, rng):
                (model := kind(K, seed)).learn_many(corpus.X[order])
                scores.append(best_f1(model, corpus, late))
        yield [kind.__name__, *np.reshape(scores, (-1, 2)).mean(axis=0).tolist()]


def sizes() -> Iterator[list[Any]]:
    posts = raw_posts()
    for kind in topics.STC, topics.LDA, topics.SAGE:
        shares = []
        for seed in SEEDS:
            (model := kind(20, seed)).learn_many(posts)
            shares.append(np.bincount(model.transform_many(posts).argmax(axis=1), minlength=20))
        yield [kind.__name__, *(100 * float(f(shares)) / len(posts) for f in (np.min, np.max))]


def main() -> None:
    show("Test accuracy by order", ["Model", "Shuffled", "Bursts", "Sorted by class"], bursts())
    show("F1 of four groups' best topics", ["Model", "Shuffled", "Held back"], late_subjects())
    show("Posts in each of 20 topics, %", ["Model", "Fewest", "Most"], sizes())
