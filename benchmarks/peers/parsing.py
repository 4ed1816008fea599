"""Attachment on UD English EWT, with punctuation counted, from gold tags and from our own.

`parsing` gives accuracy after learning the whole treebank, and takes about five minutes.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks import sentences
from benchmarks.peers._measure import show
from streamlearn.structured import CRF, DependencyParser, token_features

Sentences = list[list[tuple[str, str]]]


def retagged(train: Sentences, test: Sentences) -> Sentences:
    """The test sentences with the tags of a default CRF."""
    tagger, features = CRF(), [token_features([word for word, _ in x]) for x in train]
    for _ in range(3):
        tagger.learn_many(features, [[tag for _, tag in x] for x in train])
    words = [[word for word, _ in x] for x in test]
    return [list(zip(x, tagger.predict_one(token_features(x)), strict=True)) for x in words]


def attachment(parser: DependencyParser, X: Sentences, y: Any) -> list[str]:
    """Unlabelled, and labelled."""
    trees = zip(parser.predict_many(X), y, strict=True)
    arcs = [pair for trees in trees for pair in zip(*trees, strict=True)]
    hits = sum(a[0] == b[0] for a, b in arcs), sum(a == b for a, b in arcs)
    return [f"{100 * n / len(arcs):.2f}" for n in hits]


def rows() -> Iterator[list[Any]]:
    X, y = map(list, zip(*sentences.english_ewt("train", labelled=True), strict=True))
    test, truth = map(list, zip(*sentences.english_ewt("test", labelled=True), strict=True))
    predicted = retagged(X, test)
    for order in (1, 2):
        parser = DependencyParser(order, labelled=True)
        for passes in (1, 2):
            parser.learn_many(X, y)
            scores = attachment(parser, test, truth) + attachment(parser, predicted, truth)
            yield [order, passes, *scores]


def main() -> None:
    header = [
        "Order",
        "Passes",
        "Unlabelled",
        "Labelled",
        "Unlabelled, our tags",
        "Labelled, our tags",
    ]
    show("Attachment (%) on UD English EWT", header, rows())
