"""CoNLL-2000 chunking beside python-crfsuite, on the same features."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pycrfsuite

from benchmarks import sentences
from benchmarks.peers._measure import show, timed
from streamlearn.penalties import MultiTask
from streamlearn.structured import CRF, M3N, ChunkF1, MaxEnDNet

Samples = list[tuple[Any, list[str]]]


def tagged(tag: Any, test: Samples) -> tuple[str, float]:
    """Chunk F1, and the seconds that tagging took."""
    predictions, seconds = timed(lambda: [tag(x) for x, _ in test], repeats=3)
    metric = ChunkF1()
    for (_, y), predicted in zip(test, predictions, strict=True):
        metric.update(y, predicted)
    return f"{100 * metric.get():.2f}", seconds


def crfsuite(algorithm: str, settings: dict[str, Any], train: Samples, path: Path) -> Any:
    trainer = pycrfsuite.Trainer(algorithm, settings, verbose=False)
    for x, y in train:
        trainer.append(x, y)
    trainer.train(str(path))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger


def learn(model: Any, train: Samples, passes: int) -> None:
    for x, y in train * passes:
        model.learn_one(x, y)


def rows(train: Samples, test: Samples, folder: Path) -> Iterator[list[Any]]:
    n_features = len({name for x, _ in train for token in x for name in token})
    peers = {
        "CRFsuite, L-BFGS, 100 iterations": ("lbfgs", {"c2": 1.0, "max_iterations": 100}),
        "CRFsuite, averaged perceptron, 3 passes": ("ap", {"max_iterations": 3}),
        "CRFsuite, averaged perceptron, 10 passes": ("ap", {"max_iterations": 10}),
    }
    baseline = None
    for number, (name, settings) in enumerate(peers.items()):
        tagger, seconds = timed(crfsuite, *settings, train, folder / str(number))
        f1, tagging = tagged(tagger.tag, test)
        baseline = baseline or (seconds, tagging)
        yield [name, f1, "", seconds, baseline[0] / seconds, tagging, baseline[1] / tagging]
    for name, model, passes in [
        ("CRF, 1 pass", CRF(), 1),
        ("CRF", CRF(), 3),
        ("M3N", M3N(), 3),
        ("MaxEnDNet", MaxEnDNet(), 3),
        ("CRF, MultiTask(1e-4)", CRF(MultiTask(1e-4)), 3),
        ("CRF, budget of 5%", CRF(budget=n_features // 20), 3),
    ]:
        _, seconds = timed(learn, model, train, passes)
        f1, tagging = tagged(model.predict_one, test)
        kept = f"{len(model.selected_features) / n_features:.1%}"
        yield [name, f1, kept, seconds, baseline[0] / seconds, tagging, baseline[1] / tagging]


def main() -> None:
    train, test = (
        [(sentences.chunking_features(x), y) for x, y in sentences.conll2000(split)]
        for split in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as folder:
        show(
            "CoNLL-2000 chunking, three passes unless stated",
            ["Learner", "Chunk F1", "Features kept", "Train (s)", "Ratio", "Tag (s)", "Ratio"],
            rows(train, test, Path(folder)),
        )
