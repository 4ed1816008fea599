"""The vote of k neighbours, under a distance that is learned as they arrive."""

from collections.abc import Hashable
from typing import Any

from streamlearn._core import params
from streamlearn.metric_learning._base import Sample, _MetricLearner
from streamlearn.metric_learning._neighbor_models import (
    Neighbor,
    _Classifier,
    _NeighborModel,
    _Regressor,
)
from streamlearn.metric_learning._votes.votes import CueVote

__all__ = ["KNNClassifier", "KNNRegressor", "Neighbor"]  # pickles look for all three here


class _KNN(_NeighborModel):
    def __init__(
        self,
        n_neighbors: int = 5,
        window_size: int = 1000,
        metric: _MetricLearner | str | None = None,
        seed: int | None = None,
        nominal_attributes: Any = None,
    ) -> None:
        self.n_neighbors = params.integer("n_neighbors", n_neighbors)
        self.window_size = params.integer("window_size", window_size)
        self.seed = seed
        self.nominal_attributes = params.nominal(nominal_attributes)
        task = "regression" if isinstance(self, _Regressor) else "classification"
        vote = CueVote(self.n_neighbors, learns=not isinstance(metric, str))
        self._open(self.window_size, metric, self.nominal_attributes, seed, task, vote)

    def _default_count(self) -> int:
        return self.n_neighbors

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"n_neighbors", "window_size"}

    def _configure(self) -> None:
        self._state.configure(self.window_size, (self.n_neighbors,))


class KNNClassifier(_KNN, _Classifier):
    """A vote of the nearest recent samples, under a distance learned from the same stream.

    It needs no scaler and no tuning. It also learns how to weigh the votes, from each
    neighbour's distance, age, record and direction. One search serves both a prediction and, if
    the same row is learned next, the metric's pairs. A class's probability is its share of the
    vote, mixed with an even share for all as far as the votes have proved wrong.

    Parameters
    ----------
    n_neighbors
        How many samples vote.
    window_size
        How many of the latest samples are kept. It can be changed later, as can `n_neighbors`.
    metric
        A metric learner, which goes on learning in place; None for a default `MDML`; or
        "euclidean" or "cosine" for that distance on raw values, with votes weighted by its inverse.
    seed
        Passed to the default metric.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamlearn.metric_learning import KNNClassifier
    >>> model = KNNClassifier()
    >>> score = evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    >>> score.get() > 0.93
    True
    """


class KNNRegressor(_KNN, _Regressor):
    """The weighted mean of the nearest recent targets, under a distance learned from them.

    Among a row's twelve nearest neighbours, the three closest in target count as similar and the
    three farthest as dissimilar. The parameters are those of `KNNClassifier`.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamlearn.metric_learning import KNNRegressor
    >>> model = KNNRegressor()
    >>> score = evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    >>> score.get() < 0.4
    True
    """

    def predict_one(self, x: Sample, *, key: Hashable = None) -> float:
        """The weighted mean of the neighbours' targets. river passes on a stream's `key`."""
        return float(self._state.predict_one(x))
