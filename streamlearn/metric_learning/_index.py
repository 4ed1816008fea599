"""A store of items, searched under a distance that learns from clicks."""

import copy
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import categories, frames, params, values
from streamlearn._core.batch import Batch
from streamlearn._core.learner import Learner
from streamlearn.metric_learning._base import Sample, _MetricLearner, _to_sign
from streamlearn.metric_learning._neighbor_models import EVERY_ROW, Where, _to_key, _to_keys
from streamlearn.metric_learning._store import store
from streamlearn.metric_learning._store.lent import LentStore
from streamlearn.metric_learning._store.start import DISTANCES
from streamlearn.metric_learning._store.store import Item, Match, Store


# A river pipeline passes keywords, such as the key, to an unsupervised step only if it transforms.
class SimilarityIndex(Learner, base.MiniBatchTransformer):
    """Items under keys, and a search for those most like a query, which feedback improves.

    It reads like a dict: `len(index)`, `key in index`, `index[key]` and `for key in index`.

    Feedback learns a Mahalanobis matrix M on top of the starting distance. Like `MDML` it steps in
    log M, from the identity, but it takes only a few steps, each over the whole log of feedback:

        2 a (log(F + r I) - log(N + r I))

    N is the scatter of the directions from queries to the items that suit them, and F that to the
    items that do not. The ridge r holds M near the start, and a, from 0 to 1, is how far different
    queries agree. A word gets one weight, from a ratio of the same kind.

    Parameters
    ----------
    metric
        The distance to start from. None chooses by the items: "euclidean" for vectors, "tfidf"
        (one minus the cosine of TF-IDF weights) for sparse counts, and "scaled" (Euclidean, with
        each column in its own deviations) for records. "cosine" is one minus the cosine of the raw
        values. Or give a metric learner such as `MDML`, which then takes the feedback itself.
    capacity
        The most items that are kept: past it, the oldest leaves. With None, no item ever leaves.
        It can be changed later.
    seed
        Picks the samples from which scales and groups are found. None is the same as 0.
    nominal_attributes
        The features whose numbers are codes of categories. Text is always a category.

    Examples
    --------
    >>> from streamlearn.metric_learning import SimilarityIndex
    >>> index = SimilarityIndex()
    >>> index.add({"reset": 1, "password": 1}, key="T-1", y="solved")
    >>> index.add({"refund": 1, "order": 1}, key="T-2", y="open")
    >>> query = {"forgot": 1, "password": 1}
    >>> [(found.key, found.y) for found in index.search(query, 1)]
    [('T-1', 'solved')]
    >>> index.learn_clicks(query, clicked=["T-1"], skipped=["T-2"])
    >>> index.remove("T-1")
    >>> list(index), index["T-2"]
    (['T-2'], {'order': 1.0, 'refund': 1.0})
    """

    _state: Store

    def __init__(
        self,
        metric: _MetricLearner | str | None = None,
        capacity: int | None = None,
        seed: int | None = None,
        nominal_attributes: Any = None,
    ) -> None:
        self.metric = metric
        if capacity is not None:
            capacity = params.integer("capacity", capacity, 1, store.MOST_ITEMS)
        self.capacity = capacity
        self.seed = None if seed is None else params.random_state(seed)
        self.nominal_attributes = params.nominal(nominal_attributes)
        if metric is None or (isinstance(metric, str) and metric in DISTANCES):
            self._state = Store(metric, capacity, self.seed or 0, self.nominal_attributes)
        # river counts a pipeline as an instance of its last step's class.
        elif isinstance(metric, _MetricLearner) and hasattr(metric, "_state"):
            self._state = LentStore(metric, capacity, self.nominal_attributes)
        else:
            raise ValueError(
                f"metric must be None, one of {', '.join(map(repr, DISTANCES))}, or a metric "
                f"learner such as MDML(), not {metric!r}"
            )

    # Items

    def add(self, x: Sample, key: Hashable = None, y: Any = None) -> None:
        """Store an item, in place of any that has this key. `y` is a payload of any kind."""
        self._state.add(x, _to_key(key), y)

    def add_many(self, X: Any, keys: Any = None, y: Any = None) -> None:
        """`add` for each row, with one key and one payload a row."""
        batch = self._to_batch(X)
        nothing = [None] * len(batch)
        payloads = nothing if y is None else frames.to_list(y, len(batch))
        self._state.add_many(batch, _to_keys(keys, len(batch)) or nothing, payloads)

    learn_one, learn_many = add, add_many

    def remove(self, key: Hashable) -> None:
        """Delete an item and the feedback on it, or raise KeyError. No later file holds either."""
        self._state.remove(_to_key(key))

    def __len__(self) -> int:
        return self._state.count

    def __bool__(self) -> bool:
        """An empty index is still a model, for code that tests `if model:`."""
        return True

    def __contains__(self, key: Hashable) -> bool:
        return self._state.find(_to_key(key)) is not None

    def __getitem__(self, key: Hashable) -> dict[Hashable, Any]:
        """The item's row. A vector's is keyed by position."""
        return self._state.match(self._item(key), 0).x

    def __iter__(self) -> Iterator[Hashable]:
        """The keys as they now are, oldest first. An item without a key is passed over."""
        return (item.key for item in self._state.items() if item.key is not None)

    def transform_one(self, x: Sample) -> dict[Any, Any]:
        """The row as it is, so that a pipeline's `transform_one` makes a query."""
        cells = x.items() if hasattr(x, "items") else enumerate(x.tolist())
        return {name: None if values.is_null(value) else value for name, value in cells}

    def transform_many(self, X: Any) -> Any:
        """The rows as they are."""
        return X

    # Searching

    def search(
        self,
        x: Sample,
        n: int | None = None,
        radius: float | None = None,
        where: Where | None = None,
        *,
        keys: Iterable[Hashable] | None = None,
    ) -> list[Match]:
        """The nearest items, each with its `key`, its row `x`, its payload `y` and its `distance`.

        Parameters
        ----------
        x
            The query.
        n
            The most to list. By default that is 5, or with a `radius` all within it.
        radius
            The greatest distance to list.
        where
            Only items for which `where(key, y)` is true are listed.
        keys
            Only items under these keys are listed. The fewer they are, the quicker the search.
        """
        return self._state.search(x, *_question(n, radius, where, keys))

    neighbors = search

    def search_many(
        self,
        queries: Any,
        n: int | None = None,
        radius: float | None = None,
        where: Where | None = None,
        *,
        keys: Iterable[Hashable] | None = None,
    ) -> list[list[Match]]:
        """`search` for each row."""
        return self._state.search_many(self._to_batch(queries), *_question(n, radius, where, keys))

    # Feedback

    def learn_clicks(self, query: Sample, clicked: Any, skipped: Any, w: float = 1.0) -> None:
        """Learn which stored items suited a query, and which were shown and passed over.

        Parameters
        ----------
        query
            The query, as it was given to `search`.
        clicked, skipped
            Each is a key, or a list of keys. A key that is in both counts as clicked. One that is
            not stored raises `KeyError`, and nothing is learned.
        w
            How much this query counts. To repeat a query does not make it count more.
        """
        suited = self._items(clicked)
        others = [item for item in self._items(skipped) if item not in suited]
        self._learn(query, suited, others, values.to_weight(w))

    def learn_pair(self, x: Sample, z: Sample, y: bool | int) -> None:
        """Learn that two rows are similar (True) or dissimilar (False). Neither becomes an item."""
        if isinstance(self.metric, _MetricLearner):
            self.metric.learn_pair(x, z, y)
        else:
            self._state.learn(x, [z], [_to_sign(y)])

    def learn_triplet(self, anchor: Sample, positive: Sample, negative: Sample) -> None:
        """Learn that `anchor` is like `positive` and unlike `negative`. None becomes an item."""
        self._learn(anchor, [positive], [negative], 1.0)

    @property
    def learned_metric(self) -> "_MetricLearner | IndexMetric":
        """The metric learner that was given, or else a view of the index's own distance."""
        return self.metric if isinstance(self.metric, _MetricLearner) else IndexMetric(self)

    def _learn(self, query: Sample, suited: list[Any], others: list[Any], w: float) -> None:
        if not w or not suited + others:
            return
        if not isinstance(self.metric, _MetricLearner):
            weights = [w] * len(suited) + [-w] * len(others)
            self._state.learn(query, suited + others, weights)
            return
        if w != 1:
            raise ValueError(f"{type(self.metric).__name__} cannot weigh a click: use metric=None")
        for pair in itertools.product(suited, others):
            self.metric.learn_triplet(query, *(r.x if type(r) is Item else r for r in pair))

    def _item(self, key: Hashable) -> Item:
        if (item := self._state.find(_to_key(key))) is None:
            raise KeyError(key)
        return item

    def _items(self, keys: Any) -> list[Item]:
        """Those under some keys, or under one. A tuple is a key if the index has it."""
        is_one = not _is_many(keys) or (isinstance(keys, tuple | frozenset) and keys in self)
        return list(dict.fromkeys(map(self._item, [keys] if is_one else _listed(keys))))

    def _to_batch(self, X: Any) -> Batch:
        batch = frames.to_batch(X, self._state.features)
        store.check_rows(batch)
        return batch

    def _learned(self) -> dict[str, int]:
        state = self._state
        return {"rows": state.arrivals, "stored": state.count, "features": len(state.features)}

    def _merge(self, models: list[Self]) -> None:
        """An item that some copy has dropped is gone. The copies' own items take turns."""
        models, state = copy.deepcopy(models), self._state
        if isinstance(self.metric, _MetricLearner):
            self.metric._merge([model.learned_metric for model in models])  # type: ignore[misc]
        parts, shared = [model._state for model in models], state.arrivals
        logged = {(query.content, item.content, w) for query, item, w in state.log}
        kept = set.intersection(*({item.serial for item in part.items()} for part in parts))
        for item in state.items():
            if item.serial not in kept:
                state.discard(item)
        state.take_names(parts)
        own = [
            (item.serial - part.arrivals, item)
            for part in parts
            for item in part.items()
            if item.serial >= shared
        ]
        for _, item in sorted(own, key=lambda aged: aged[0]):
            state.add(item.x, item.key, item.y)
        for query, item, w in itertools.chain(*(part.log for part in parts)):
            if (query.content, item.content, w) not in logged:
                state.learn(query.x, [item.x], [w])

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"capacity"}

    def _configure(self) -> None:
        self._state.set_capacity(self.capacity)


class IndexMetric:
    """The distance that an index has reached. It follows the index as that changes."""

    def __init__(self, index: SimilarityIndex) -> None:
        self._index = index

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """Each feature's weight, as a share of all. Before any feedback they are equal."""
        start, lesson, names = self._index._state.described()
        slots = [slot for slot, name in enumerate(names) if name is not None]
        weights = lesson.diagonal(start.dense_slots(), len(names))[slots]
        columns = categories.by_column([names[at] for at in slots], weights, np.ones(len(slots)))
        total = sum(columns.values())
        return {column: weight / total for column, weight in columns.items()}

    def transform_many(self, X: Any) -> NDArray[np.float64]:
        """Vectors or records as points, whose Euclidean distances rank as the index's do.

        Words, rare categories and the marks of missing values are left out.
        """
        runs = self._index._state.embed_many(self._index._to_batch(X))
        if runs and not runs[0].shape[1]:
            raise ValueError("this index holds no vectors or records, so it has no embedding")
        return np.concatenate(runs) if runs else np.zeros((0, 0))


def _question(n: Any, radius: Any, where: Any, keys: Any) -> tuple[int, float, Any, Any]:
    if where is not None and not callable(where):
        raise TypeError(f"where must be a function of a key and a payload, not {where!r}")
    if keys is not None and not _is_many(keys):
        raise TypeError(f"keys must be a collection of keys, such as [{keys!r}]")
    if n is None:
        n = 5 if radius is None else EVERY_ROW
    elif type(n) is not int or not 0 < n <= EVERY_ROW:
        n = params.integer("n", n)
    reach = math.inf if radius in (None, math.inf) else params.real("radius", radius)
    return n, reach, where, None if keys is None else _listed(keys)


def _is_many(keys: Any) -> bool:
    return hasattr(keys, "__iter__") and not isinstance(keys, str | bytes)


def _listed(keys: Any) -> list[Hashable]:
    return frames.to_list(keys, len(keys), "keys") if hasattr(keys, "__array__") else list(keys)
