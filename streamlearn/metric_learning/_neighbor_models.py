"""The verbs of every model that keeps rows under a distance."""

import copy
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self

from river import base

from streamlearn._core import frames, params, values
from streamlearn._core.learner import Learner
from streamlearn.metric_learning._base import Sample, _MetricLearner, stacked
from streamlearn.metric_learning._distance.distance import Cosine, Euclidean, Metric
from streamlearn.metric_learning._mdml import MDML
from streamlearn.metric_learning._neighbors.neighbors import Vote
from streamlearn.metric_learning._states.states import MetricState, NeighborState

Where = Callable[[Any, Any], bool]
FIXED_DISTANCES = {"euclidean": Euclidean, "cosine": Cosine}
EVERY_ROW = 2**31 - 1


class _Triple(NamedTuple):
    x: dict[Hashable, Any]
    y: Any
    distance: float


class Neighbor(_Triple):
    """A stored sample and its distance from the query. It unpacks as `(x, y, distance)`.

    `key` is the key that it was stored under, or None.
    """

    key: Hashable = None

    @classmethod
    def _keyed(cls, x: dict[Hashable, Any], y: Any, distance: float, key: Hashable) -> Self:
        neighbor = cls(x, y, distance)
        neighbor.key = key
        return neighbor

    def __repr__(self) -> str:
        plain = super().__repr__()
        return plain if self.key is None else f"{plain[:-1]}, key={self.key!r})"


class _Store(Learner):
    """A learner whose state is a window of rows under a metric."""

    _state: NeighborState

    def _open(
        self,
        size: int,
        metric: _MetricLearner | str | None,
        nominal: Any,
        seed: int | None,
        task: str,
        vote: Vote,
        fixed: Metric | None = None,
    ) -> None:
        """The last step of `__init__`. A `fixed` distance takes the place of the default metric."""
        params.random_state(seed)
        self.metric = metric
        if isinstance(metric, str) and metric in FIXED_DISTANCES:
            fixed = FIXED_DISTANCES[metric]()
        self._learner = MDML(seed=seed) if metric is None and fixed is None else metric
        # river counts a pipeline as an instance of its last step's class.
        if isinstance(self._learner, _MetricLearner) and hasattr(self._learner, "_state"):
            source = self._learner._lend_state(nominal)
        elif fixed is not None:
            source = MetricState(fixed, nominal)
        else:
            raise ValueError(
                "metric must be a metric learner such as MDML(), None for the default one, "
                f"'euclidean' or 'cosine', not {metric!r}"
            )
        self._state = NeighborState(source, size, task, vote)

    @property
    def learned_metric(self) -> _MetricLearner | None:
        """The metric learner at work: `metric`, or the default one. None for a fixed distance."""
        return self._learner if isinstance(self._learner, _MetricLearner) else None

    @property
    def wild_counts(self) -> dict[Hashable, int]:
        """How many values of each feature, and of "target", lay far outside its usual range."""
        return self._state.wild_counts()

    def remove(self, key: Hashable) -> None:
        """Delete the row stored under this key, or raise KeyError. What it taught is not undone."""
        self._state.remove(_to_key(key))

    def _nearest(self, x: Sample, n: int, radius: Any, where: Where | None) -> list[Neighbor]:
        if where is not None and not callable(where):
            raise TypeError(f"where must be a function of a key and a target, not {where!r}")
        reach = math.inf if radius in (None, math.inf) else params.real("radius", radius)
        found = self._state.neighbors(x, params.integer("n", n), reach, where)
        return [Neighbor._keyed(*each) for each in found]

    def _learn_one(self, x: Sample, y: Any, w: float, key: Hashable) -> None:
        self._state.learn_one(x, y, values.to_weight(w), key if key is None else _to_key(key))

    def _learn_many(self, X: Any, read_targets: Callable[[int], Any], w: Any, keys: Any) -> None:
        batch = self._to_batch(X)
        y, weights = read_targets(len(batch)), frames.to_weights(w, len(batch))
        self._state.learn_many(batch, y, weights, _to_keys(keys, len(batch)))

    def _to_batch(self, X: Any) -> Any:
        return frames.to_batch(X, self._state.source.features)

    def _learned(self) -> dict[str, int]:
        return self._state.learned()

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


class _NeighborModel(_Store):
    def _default_count(self) -> int:
        return 5

    def neighbors(
        self,
        x: Sample,
        n: int | None = None,
        radius: float | None = None,
        where: Where | None = None,
    ) -> list[Neighbor]:
        """The nearest stored samples, as `(x, y, distance)` tuples that also have a `key`.

        Parameters
        ----------
        x
            The query.
        n
            The most to list. By default that is `n_neighbors`, or 5 if the model has none; or
            with a `radius`, all within it.
        radius
            The greatest distance to list.
        where
            Only samples for which `where(key, y)` is true are listed.
        """
        if n is None:
            n = self._default_count() if radius is None else EVERY_ROW
        return self._nearest(x, n, radius, where)


class _Unlabelled(_NeighborModel):
    def learn_one(self, x: Sample, key: Hashable = None) -> None:
        """Store a row. A `key` names it, and it replaces any row stored under that key."""
        self._learn_one(x, None, 1.0, key)

    def learn_many(self, X: Any, keys: Any = None) -> None:
        """`learn_one` for each row."""
        self._learn_many(X, lambda n: [None] * n, 1.0, keys)

    @property
    def _supervised(self) -> bool:
        return False


class _Classifier(_NeighborModel, base.MiniBatchClassifier):
    def learn_one(self, x: Sample, y: Hashable, w: float = 1.0, key: Hashable = None) -> None:
        """Learn from a row and its class, and store them.

        `w` is the row's weight. A `key` names the row, which replaces any stored under that key.
        """
        self._learn_one(x, self._label_reader.one(y), w, key)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, keys: Any = None) -> None:
        """`learn_one` for each row."""
        self._learn_many(X, lambda n: self._label_reader.many(y, n), w, keys)

    def predict_one(self, x: Sample, **kwargs: Any) -> Any:
        """The class that wins the vote."""
        return self._state.predict_one(x)

    def predict_proba_one(self, x: Sample, **kwargs: Any) -> dict[Any, float]:
        """The probability of each class that has been learned, none of which is zero."""
        return self._state.predict_proba_one(x)

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row, with the classes in order of arrival."""
        return frames.frame_like(X, *stacked(self._state.predict_many(self._to_batch(X))))

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        return frames.labels_like(X, *stacked(self._state.predict_many(self._to_batch(X))))

    @property
    def _multiclass(self) -> bool:
        return True


class _Regressor(_NeighborModel, base.MiniBatchRegressor):
    def learn_one(self, x: Sample, y: float, w: float = 1.0, key: Hashable = None) -> None:
        """Learn from a row and its target, and store them.

        `w` is the row's weight. A `key` names the row, which replaces any stored under that key.
        """
        self._learn_one(x, values.to_target(y), w, key)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, keys: Any = None) -> None:
        """`learn_one` for each row."""
        self._learn_many(X, lambda n: frames.to_targets(y, n), w, keys)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        means, _ = stacked(self._state.predict_many(self._to_batch(X)))
        return frames.series_like(X, means[:, 0])


def _to_key(key: Any, row: int | None = None) -> Hashable:
    if type(key) is str or type(key) is int or key is None:
        return key
    subject = values.describe("the key", None, row)
    try:
        hash(key)
    except TypeError:
        raise TypeError(f"{subject} is a {type(key).__name__}; a key must be hashable") from None
    if values.is_null(key):
        raise ValueError(f"{subject} is {key!r}: use None for a row that has no key")
    return key


def _to_keys(keys: Any, n: int) -> list[Hashable] | None:
    if keys is None:
        return None
    return [_to_key(key, row) for row, key in enumerate(frames.to_list(keys, n, "keys"))]
