"""The default taggers beside a tuned CRFsuite, on the parts of speech of UD English EWT."""

import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import sentences
from benchmarks.peers._measure import show
from benchmarks.peers.tagging import Samples, crfsuite, learn
from streamlearn.structured import CRF, M3N, TokenAccuracy, token_features

SIZES = (200, 1300)
RIDGES = (1.0, 0.1, 0.01)  # CRFsuite's c2, of which the development split chooses


def two_features(words: list[str]) -> list[list[str]]:
    return [[f"word={word.lower()}", f"suffix={word[-3:].lower()}"] for word in words]


FEATURES = {2: two_features, 21: token_features}


def splits(features: Callable[[list[str]], Any]) -> list[Samples]:
    """Training, which is shuffled, development and test."""
    parts = [
        [
            (features([word for word, _ in x]), [tag for _, tag in x])
            for x, _ in sentences.english_ewt(split)
        ]
        for split in ("train", "dev", "test")
    ]
    random.Random(0).shuffle(parts[0])
    return parts


def accuracy(tag: Callable[[Any], Any], samples: Samples) -> float:
    metric = TokenAccuracy()
    for x, y in samples:
        metric.update(y, tag(x))
    return 100 * metric.get()


def ours(model: Any, train: Samples, test: Samples) -> str:
    learn(model, train, 3)
    return f"{accuracy(model.predict_one, test):.2f}"


def against_crfsuite(folder: Path) -> Iterator[list[Any]]:
    for count, features in FEATURES.items():
        train, development, test = splits(features)
        for size in SIZES:
            peers = {
                c2: crfsuite(
                    "lbfgs",
                    {"c2": c2, "max_iterations": 100},
                    train[:size],
                    folder / f"{count} {size} {c2}",
                )
                for c2 in RIDGES
            }
            c2 = max(peers, key=lambda c2: accuracy(peers[c2].tag, development))
            theirs = f"{accuracy(peers[c2].tag, test):.2f}"
            yield [count, size, c2, theirs, *(ours(m, train[:size], test) for m in (CRF(), M3N()))]


def partly_labelled() -> Iterator[list[Any]]:
    train, _, test = splits(token_features)
    for size in SIZES[-1], len(train):
        for share in (1, 0.3, 0.1):
            rng = random.Random(0)
            some = [
                (x, [tag if rng.random() < share else None for tag in y]) for x, y in train[:size]
            ]
            yield [size, f"{share:.0%}", *(ours(model, some, test) for model in (CRF(), M3N()))]


def main() -> None:
    show("Partial labels", ["Sentences", "Tokens labelled", "CRF", "M3N"], partly_labelled())
    with tempfile.TemporaryDirectory() as folder:
        header = ["Features a token", "Sentences", "c2", "CRFsuite", "CRF", "M3N"]
        show("Accuracy (%) with default settings", header, against_crfsuite(Path(folder)))
