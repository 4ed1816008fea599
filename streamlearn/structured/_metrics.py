"""river metrics for models that give one answer a token."""

from collections.abc import Sequence
from typing import Any

from river import base, metrics

from streamlearn._core import values
from streamlearn.structured._schemes import split_tag
from streamlearn.structured._sequences import to_sequence, to_tag, to_targets


class _SequenceMetric(metrics.base.Metric):
    """A ratio of two sums over sentences."""

    _fmt = ".2%"

    def __init__(self) -> None:
        self._hits = self._total = 0.0

    def _count(self, truth: Sequence[Any], predicted: Sequence[Any]) -> tuple[int, int]:
        raise NotImplementedError

    def update(self, y_true: Sequence[Any], y_pred: Sequence[Any] | None, w: float = 1.0) -> None:
        """Count a sentence. A prediction of None gets every token wrong."""
        truth = list(map(_spelled, to_sequence(y_true, "y_true")))
        predicted = [None] * len(truth) if y_pred is None else to_targets(y_pred, len(truth))
        hits, total = self._count(truth, list(map(_spelled, predicted)))
        self._hits += w * hits
        self._total += w * total

    def revert(self, y_true: Sequence[Any], y_pred: Sequence[Any] | None, w: float = 1.0) -> None:
        """Undo an update."""
        self.update(y_true, y_pred, -w)

    def get(self) -> float:
        return self._hits / self._total if self._total > 0 else 0.0

    def __add__(self, other: Any) -> metrics.base.Metrics:
        if not isinstance(other, _SequenceMetric):
            raise ValueError(
                f"{type(self).__name__} scores sentences, and {type(other).__name__} does not"
            )
        return metrics.base.Metrics([self, other])

    @property
    def bigger_is_better(self) -> bool:
        return True

    @property
    def requires_labels(self) -> bool:
        return True

    def works_with(self, model: base.Estimator) -> bool:
        return not isinstance(model, base.Classifier | base.Regressor | base.MultiLabelClassifier)


class TokenAccuracy(_SequenceMetric):
    """The share of tokens with the right label, among those whose true label is not None.

    For a parser it is the attachment score, which is labelled if the parser is.

    Examples
    --------
    >>> from streamlearn.structured import TokenAccuracy
    >>> metric = TokenAccuracy()
    >>> metric.update(["DET", "NOUN", "VERB"], ["DET", "NOUN", "NOUN"])
    >>> metric
    TokenAccuracy: 66.67%
    """

    def _count(self, truth: Sequence[Any], predicted: Sequence[Any]) -> tuple[int, int]:
        hits = [
            _hashable(a) == _hashable(b)
            for a, b in zip(truth, predicted, strict=True)
            if a is not None
        ]
        return sum(hits), len(hits)


class ChunkF1(_SequenceMetric):
    """The F1 score of chunks, each right only if its type and both its ends are.

    Labels are IOB, IOE, IOBES or BILOU, such as "B-NP". As in the CoNLL evaluation, an "I" that
    continues nothing begins a chunk. A label without such a prefix is its own type, and "O" is
    outside every chunk. Other spellings, such as "M-NP", "B_NP", "NP-B" or integers, are refused.
    A chunk that holds or borders a token whose true label is None is not counted.

    Examples
    --------
    >>> from streamlearn.structured import ChunkF1
    >>> metric = ChunkF1()
    >>> metric.update(["B-NP", "I-NP", "B-VP"], ["B-NP", "B-NP", "B-VP"])
    >>> metric
    ChunkF1: 40.00%
    """

    def _count(self, truth: Sequence[Any], predicted: Sequence[Any]) -> tuple[int, int]:
        wanted, found = (
            {
                chunk
                for chunk in _chunks(labels)
                if None not in truth[max(chunk[0] - 1, 0) : chunk[1] + 2]
            }
            for labels in (truth, predicted)
        )
        return 2 * len(wanted & found), len(wanted) + len(found)


def _spelled(label: Any) -> Any:
    """Text as the models spell it, and None for a missing label."""
    if isinstance(label, str):
        return to_tag(label)
    return None if values.is_null(label) else label


def _hashable(label: Any) -> Any:
    """A (head, label) pair that was read from JSON is a list."""
    return tuple(label) if type(label) is list else label


def _chunks(labels: Sequence[Any]) -> set[tuple[int, int, str]]:
    chunks: list[tuple[int, int, str]] = []
    is_open = False
    for position, label in enumerate(labels):
        if label is None or label == "O":
            is_open = False
            continue
        mark, kind = split_tag(label)
        mark = mark or "I"
        continues = is_open and mark in "IEL" and kind == chunks[-1][2]
        chunks.append((chunks.pop()[0] if continues else position, position, kind))
        is_open = mark in "BI"
    return set(chunks)
