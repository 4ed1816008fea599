"""The parser's speed on every fourth sentence of UD English EWT."""

from collections.abc import Iterator
from typing import Any

from benchmarks import sentences
from benchmarks.peers._measure import show, timed
from streamlearn.structured import DependencyParser


def rows() -> Iterator[list[Any]]:
    for labelled in (False, True):
        X, y = zip(*sentences.english_ewt("train", labelled)[::4], strict=True)
        test = [x for x, _ in sentences.english_ewt("test")[::4]]
        for order in (1, 2):
            parser = DependencyParser(order, labelled=labelled)
            learning = sum(map(len, X)) / timed(parser.learn_many, X, y)[1]
            parsing = sum(map(len, test)) / timed(parser.predict_many, test)[1]
            yield [order, "yes" if labelled else "no", learning, parsing]


def main() -> None:
    show("Words a second", ["Order", "Labelled", "Learning", "Parsing"], rows())
