"""A store of unlabelled items, searched under a distance that learns from feedback."""

from collections.abc import Hashable
from typing import Any

from streamlearn._core import params
from streamlearn.metric_learning._base import Sample, _MetricLearner
from streamlearn.metric_learning._neighbor_models import Neighbor, Where, _to_key, _Unlabelled
from streamlearn.metric_learning._neighbors.neighbors import Vote


class SimilarityIndex(_Unlabelled):
    """Items under keys, and a search for those most like a query, which feedback improves.

    `len(index)` counts the items, and `key in index` looks one up.

    Parameters
    ----------
    metric
        A metric learner, which goes on learning in place; None for a default `MDML`, which starts
        as the Euclidean distance of standardised features; or "euclidean" or "cosine" for that
        distance on raw values, which takes no feedback.
    capacity
        The most items that are kept: past it, the oldest leaves. Memory grows with the items, not
        with this. It can be changed later.
    seed
        Passed to the default metric.
    nominal_attributes
        The features that hold categories: a list of names, or "auto" for those with text.

    Examples
    --------
    >>> from streamlearn.metric_learning import SimilarityIndex
    >>> index = SimilarityIndex(metric="cosine")
    >>> index.add({"reset": 1, "password": 1}, key="T-1")
    >>> index.add({"refund": 1, "order": 1}, key="T-2")
    >>> [found.key for found in index.search({"forgot": 1, "password": 1}, 1)]
    ['T-1']
    >>> index.remove("T-1")
    >>> len(index), "T-1" in index
    (1, False)
    """

    def __init__(
        self,
        metric: _MetricLearner | str | None = None,
        capacity: int = 1_000_000,
        seed: int | None = None,
        nominal_attributes: Any = None,
    ) -> None:
        self.capacity = params.integer("capacity", capacity)
        self.seed = seed
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._open(self.capacity, metric, self.nominal_attributes, seed, "retrieval", Vote())

    def add(self, x: Sample, key: Hashable = None) -> None:
        """Store an item, in place of any that has this key. `learn_one` is river's name for it."""
        self.learn_one(x, key)

    def add_many(self, X: Any, keys: Any = None) -> None:
        """`add` for each row. `learn_many` is river's name for it."""
        self.learn_many(X, keys)

    def search(
        self,
        x: Sample,
        n: int | None = None,
        radius: float | None = None,
        where: Where | None = None,
    ) -> list[Neighbor]:
        """The nearest items, each with its `key`, its row `x` and its `distance`. `y` is None.

        Parameters
        ----------
        x
            The query.
        n
            The most to list. By default that is 5, or with a `radius` all within it.
        radius
            The greatest distance to list.
        where
            Only items for which `where(key, None)` is true are listed.
        """
        return self.neighbors(x, n, radius, where)

    def learn_pair(self, x: Sample, z: Sample, y: bool | int) -> None:
        """Learn that two rows are similar (True) or dissimilar (False). Neither is stored."""
        self._taught().learn_pair(x, z, y)

    def learn_triplet(self, anchor: Sample, positive: Sample, negative: Sample) -> None:
        """Learn that `anchor` is like `positive` and unlike `negative`. None is stored."""
        self._taught().learn_triplet(anchor, positive, negative)

    def _taught(self) -> _MetricLearner:
        if self.learned_metric is None:
            raise ValueError(
                f"metric={self.metric!r} is fixed and cannot learn from feedback: use metric=None "
                "or a metric learner"
            )
        return self.learned_metric

    def __len__(self) -> int:
        return self._learned()["stored"]

    def __bool__(self) -> bool:
        """An empty index is still a model, for code that tests `if model:`."""
        return True

    def __contains__(self, key: Hashable) -> bool:
        return self._state.holds(_to_key(key))

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"capacity"}

    def _configure(self) -> None:
        self._state.configure(self.capacity, ())
