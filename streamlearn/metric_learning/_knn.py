"""Nearest-neighbour models that learn their distance as they go."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from river import base

from streamlearn._core import frames, params, values
from streamlearn.metric_learning._base import Sample, _MetricLearner, _Windowed
from streamlearn.metric_learning._divergences import Frobenius
from streamlearn.metric_learning._mdml import MDML
from streamlearn.metric_learning._metric import Metric
from streamlearn.metric_learning._neighborhood import Neighborhood
from streamlearn.metric_learning._rules import Rule


class Neighbor(NamedTuple):
    """A stored sample, and its distance from the query."""

    x: dict[Hashable, float]
    y: Any
    distance: float


class _KNN(_Windowed):
    def __init__(
        self,
        n_neighbors: int = 5,
        window_size: int = 1000,
        metric: _MetricLearner | str | None = None,
        seed: int | None = None,
    ) -> None:
        self.n_neighbors = params.integer("n_neighbors", n_neighbors)
        self.window_size = params.integer("window_size", window_size)
        self.metric = metric
        self.seed = seed
        params.random_state(seed)
        regression = isinstance(self, base.Regressor)
        self._learner = MDML(seed=seed) if metric is None else metric
        # river counts a pipeline as an instance of its last step's class.
        if isinstance(self._learner, _MetricLearner) and hasattr(self._learner, "_state"):
            host = self._learner._state
            self._state = Neighborhood(host.metric, self.window_size, regression, host)
        elif isinstance(metric, str) and metric == "euclidean":
            fixed = Metric(Rule(), Frobenius(), False, 1, None)
            self._state = Neighborhood(fixed, self.window_size, regression)
        else:
            raise ValueError(
                "metric must be a metric learner such as MDML(), None for the default one, or "
                f"'euclidean', not {metric!r}"
            )

    @property
    def learned_metric(self) -> _MetricLearner | None:
        """The metric learner at work: `metric`, or the default one. None for "euclidean"."""
        return self._learner if isinstance(self._learner, _MetricLearner) else None

    def neighbors(self, x: Sample, n: int | None = None) -> list[Neighbor]:
        """The `n` (by default `n_neighbors`) nearest samples, as `(x, y, distance)` tuples."""
        count = self.n_neighbors if n is None else params.integer("n", n)
        return [Neighbor(*found) for found in self._state.neighbors(x, count)]

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"n_neighbors"}


class KNNClassifier(_KNN, base.MiniBatchClassifier):
    """A vote of the nearest recent samples, under a distance learned from the same stream.

    It needs no scaler and no tuning. It also learns how to weigh the votes, from each
    neighbour's distance, age, record and direction. One search serves both a prediction and, if
    the same row is learned next, the metric's pairs.

    Parameters
    ----------
    n_neighbors
        How many samples vote.
    window_size
        How many of the latest samples are kept.
    metric
        A metric learner, which goes on learning in place; None for a default `MDML`; or
        "euclidean" for the plain distance on raw values, with votes weighted by its inverse.
    seed
        Passed to the default metric.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamlearn.metric_learning import KNNClassifier
    >>> model = KNNClassifier()
    >>> score = evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    >>> score.get() > 0.93
    True
    """

    def learn_one(self, x: Sample, y: Hashable) -> None:
        """Learn the metric from a row and its class, and store them."""
        self._state.learn_one(x, values.to_label(y), self.n_neighbors)

    def learn_many(self, X: Any, y: Any) -> None:
        """`learn_one` for each row."""
        batch = frames.to_batch(X)
        self._state.learn_many(batch, frames.to_labels(y, len(batch)), self.n_neighbors)

    def predict_one(self, x: Sample, **kwargs: Any) -> Any:
        """The class that wins the vote."""
        return self._state.predict_one(x, self.n_neighbors)

    def predict_proba_one(self, x: Sample, **kwargs: Any) -> dict[Any, float]:
        """Each class's share of the vote."""
        return self._state.predict_proba_one(x, self.n_neighbors)

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row, with the classes in order of arrival."""
        return frames.frame_like(X, *self._state.predict_many(frames.to_batch(X), self.n_neighbors))

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        shares, classes = self._state.predict_many(frames.to_batch(X), self.n_neighbors)
        return frames.labels_like(X, shares, classes)

    @property
    def _multiclass(self) -> bool:
        return True


class KNNRegressor(_KNN, base.MiniBatchRegressor):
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

    def learn_one(self, x: Sample, y: float) -> None:
        """Learn the metric from a row and its target, and store them."""
        self._state.learn_one(x, values.to_target(y), self.n_neighbors)

    def learn_many(self, X: Any, y: Any) -> None:
        """`learn_one` for each row."""
        batch = frames.to_batch(X)
        self._state.learn_many(batch, frames.to_targets(y, len(batch)), self.n_neighbors)

    def predict_one(self, x: Sample) -> float:
        """The weighted mean of the neighbours' targets."""
        return self._state.predict_one(x, self.n_neighbors)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        means, _ = self._state.predict_many(frames.to_batch(X), self.n_neighbors)
        return frames.series_like(X, means)
