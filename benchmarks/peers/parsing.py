"""Unlabelled attachment on UD English EWT, with gold tags and punctuation counted."""

from collections.abc import Iterator
from typing import Any

from benchmarks import sentences
from benchmarks.peers._measure import show, timed
from streamlearn.structured import DependencyParser, TokenAccuracy


def rows() -> Iterator[list[Any]]:
    X, y = zip(*sentences.english_ewt("train"), strict=True)
    test, truth = zip(*sentences.english_ewt("test"), strict=True)
    for order, n_passes in ((1, 3), (2, 2)):
        parser, training = DependencyParser(order), 0.0
        for passes in range(1, n_passes + 1):
            training += timed(parser.learn_many, X, y)[1]
            predictions, seconds = timed(parser.predict_many, test)
            metric = TokenAccuracy()
            for pair in zip(truth, predictions, strict=True):
                metric.update(*pair)
            speed = sum(map(len, test)) / seconds
            yield [order, passes, f"{100 * metric.get():.2f}", training, speed]


def main() -> None:
    header = ["Order", "Passes", "Attachment (%)", "Train (s)", "Words parsed a second"]
    show("Dependency parsing of UD English EWT", header, rows())
