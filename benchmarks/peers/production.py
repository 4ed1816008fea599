"""What learning in shards, and merging them, costs in accuracy."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import corpora, data, sentences
from benchmarks.peers._measure import show
from streamlearn import parallel
from streamlearn.linear_model import SparseClassifier
from streamlearn.metric_learning import KNNClassifier
from streamlearn.structured import CRF, DependencyParser
from streamlearn.topics import MedLDAClassifier, SAGEClassifier

Row = list[Any]


def shards_of(X: Any, y: Any, n: int) -> list[Callable[[], Any]]:
    """A shard of sentences yields them singly, and one of rows yields a mini-batch."""
    parts = [(X[i::n], y[i::n]) for i in range(n)]
    return [
        functools.partial(zip, *part) if isinstance(X, list) else functools.partial(iter, [part])
        for part in parts
    ]


def table(train: Any, test: Any) -> list[Any]:
    return [a.to_numpy() for f in (train, test) for a in (f.drop(columns="label"), f["label"])]


def split_samples(train: list[Any], test: list[Any], features: Callable[[Any], Any]) -> list[Any]:
    return [
        part for s in (train, test) for part in ([features(x) for x, _ in s], [y for _, y in s])
    ]


@functools.cache
def chunking() -> list[Any]:
    train, test = sentences.conll2000("train")[:4000], sentences.conll2000("test")
    return split_samples(train, test, sentences.chunking_features)


def merge_costs() -> Iterator[Row]:
    digits = table(data.table("optdigits_train", seed=0), data.table("optdigits_test"))
    letters = table((frame := data.table("letter"))[:16000], frame[16000:])
    news = corpora.newsgroups().shuffled(0)[:4]
    train = sentences.english_ewt("train")
    train = [train[i] for i in np.random.default_rng(0).permutation(len(train))[:4000]]
    trees = split_samples(train, sentences.english_ewt("test"), list)
    for name, (X, y, X_test, y_test), models in (
        ("OptDigits", digits, [KNNClassifier(seed=0), SparseClassifier()]),
        ("Letter", letters, [KNNClassifier(seed=0), SparseClassifier()]),
        ("20 Newsgroups", news, [SparseClassifier(), SAGEClassifier()]),
        ("20 Newsgroups", news, [MedLDAClassifier(40, 0)]),
        ("CoNLL-2000, 4,000 sentences", chunking(), [CRF()]),
        ("English EWT, 4,000 sentences", trees, [DependencyParser()]),
    ):
        for model in models:
            scores = []
            for n in (1, 4, 16):
                fitted = parallel.learn(model, shards_of(X, y, n), shards_per_round=4)
                scores.append(
                    100 * np.mean(np.hstack(fitted.predict_many(X_test)) == np.hstack(y_test))
                )
            yield [type(model).__name__, name, *(f"{score:.2f}" for score in scores)]


def main() -> None:
    header = ["Model", "Data", "One stream", "4 shards", "16 shards in 4 rounds"]
    show("Test accuracy after merging, %", header, merge_costs())
