"""One pass over UD English EWT: attachment, from gold tags and from our own, and speed."""

from collections.abc import Iterator
from typing import Any

from benchmarks import sentences
from benchmarks.peers._measure import show, timed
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
        learning = sum(map(len, X)) / timed(parser.learn_many, X, y)[1]
        scores, seconds = timed(attachment, parser, test, truth)
        scores += attachment(parser, predicted, truth)
        yield [order, *scores, learning, sum(map(len, test)) / seconds]


def main() -> None:
    header = ["Order", "Heads", "Heads and labels", "Heads, our tags", "Heads and labels, our tags"]
    speeds = ["Words learned a second", "Words parsed a second"]
    show("Right, %, on UD English EWT", header + speeds, rows())
