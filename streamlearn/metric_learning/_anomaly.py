"""Odd rows, found by how far they lie from their neighbours."""

from typing import Any

from river import base

from streamlearn._core import frames, params
from streamlearn.metric_learning._base import Sample, _MetricLearner, stacked
from streamlearn.metric_learning._distance.distance import Standardized
from streamlearn.metric_learning._neighbor_models import _Unlabelled
from streamlearn.metric_learning._votes.votes import IsolationVote


class KNNAnomalyDetector(_Unlabelled, base.AnomalyDetector):
    """Scores a row by the share of recent rows that were less isolated.

    A row's isolation is its mean distance from its nearest stored rows, of which the i-th has
    weight 1 / i. Each stored row remembers the isolation that it had on arrival. So about 1% of a
    steady stream scores above 0.99, whatever its units. `neighbors` shows the rows that a score
    rests on.

    river's filters score each row, and withhold those that they flag. So if a row is scored and
    then learned, a few rows that were scored just before it, and lay just beyond all the stored
    ones, count as recent rows too. In no other way does scoring affect what is learned.

    Parameters
    ----------
    n_neighbors
        How many rows the distance is averaged over. Anomalies that resemble each other stand out
        while the window holds fewer of them than this.
    window_size
        How many of the latest rows are kept. It can be changed later, as can `n_neighbors`.
    metric
        None for the Euclidean distance of standardised features; "euclidean" or "cosine" for that
        distance on raw values; or a metric learner that has been taught what matters.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.

    Examples
    --------
    Neither value is odd by itself, but a tall person is seldom light:

    >>> import random
    >>> from streamlearn.metric_learning import KNNAnomalyDetector
    >>> rng = random.Random(0)
    >>> detector = KNNAnomalyDetector()
    >>> for _ in range(2000):
    ...     height = rng.gauss(1.7, 0.1)
    ...     detector.learn_one({"height": height, "weight": 90 * height - 80 + rng.gauss(0, 3)})
    >>> detector.score_one({"height": 1.8, "weight": 82}) < 0.7
    True
    >>> detector.score_one({"height": 1.8, "weight": 62}) > 0.99
    True
    """

    def __init__(
        self,
        n_neighbors: int = 64,
        window_size: int = 1000,
        metric: _MetricLearner | str | None = None,
        nominal_attributes: Any = None,
    ) -> None:
        self.n_neighbors = params.integer("n_neighbors", n_neighbors)
        self.window_size = params.integer("window_size", window_size)
        self.nominal_attributes = params.nominal(nominal_attributes)
        vote, fixed = IsolationVote(self.n_neighbors), Standardized() if metric is None else None
        self._open(
            self.window_size, metric, self.nominal_attributes, None, "retrieval", vote, fixed
        )

    def score_one(self, x: Sample) -> float:
        """From 0 for the most ordinary row, towards 1 for one more isolated than any before."""
        return float(self._state.predict_one(x))

    def score_many(self, X: Any) -> Any:
        """`score_one` for each row."""
        scores, _ = stacked(self._state.predict_many(self._to_batch(X)))
        return frames.series_like(X, scores[:, 0])

    def _default_count(self) -> int:
        return self.n_neighbors

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"n_neighbors", "window_size"}

    def _configure(self) -> None:
        self._state.configure(self.window_size, (self.n_neighbors,))
