"""Rounds of learning shards at the same time, and merging."""

import copy
import functools
from collections.abc import Hashable, Iterable
from typing import Any, overload

from streamlearn._core import params
from streamlearn._core.progress import counter
from streamlearn._core.workers import is_batch
from streamlearn.parallel._engines import engine_for
from streamlearn.parallel._groups import learn_groups
from streamlearn.parallel._merge import L, checked_learner, merged
from streamlearn.parallel._shards import Columns, to_shards, triples


@overload
def learn(model: L, shards: Any, executor: Any = None, *, by: None = None, **options: Any) -> L: ...
@overload
def learn(
    model: Any, shards: Any, executor: Any = None, *, by: Any, **options: Any
) -> dict[Hashable, Any]: ...
def learn(  # type: ignore[misc]
    model: Any,
    shards: Any,
    executor: Any = None,
    *,
    target: Any = None,
    shards_per_round: int = 32,
    progress: bool = False,
    weight: Any = None,
    by: Any = None,
    label_time: Any = None,
) -> Any:
    """A new model that has learned every shard once, on top of what `model` knew.

    In each round, copies of the model learn one shard each, and are merged. The result does not
    depend on the executor, on the number of workers, or on which of them finishes first.

    With `by`, nothing is merged. Each group of a frame's rows is learned in its order by a copy of
    its own, and the result is `{group: model}`, in the order in which the groups first appear.

    Parameters
    ----------
    model
        Any learner that `merge` takes, or with `by` any river estimator. It stays as it is.
    shards
        Functions that take no argument and yield `(x, y)`, or `(x, y, w)` with a weight. These may
        be rows or mini-batches. Or a Dask Bag of the same, or a Dask DataFrame: each partition is
        then a shard. With `by`, a pandas, polars, Arrow or Dask frame.
    executor
        A `concurrent.futures.Executor` or a Dask `Client`. None is a thread for each core, or
        for a Dask collection the current client if there is one.
    target
        For a frame, the column to learn, or a list of columns.
    shards_per_round
        How many shards are learned between merges. Fewer usually come closer to one stream, and
        more keep more workers busy.
    progress
        Whether to show a bar.
    weight
        For a frame, the column that holds each row's weight.
    by
        The column that names each row's group, or a list of columns, whose groups are tuples. It
        is not a feature. Rows where it is missing make the group None.
    label_time
        With `by`, for an event model: the column that says when each row's label became known.

    Examples
    --------
    >>> import functools, itertools
    >>> from river import datasets
    >>> from streamlearn import metric_learning, parallel
    >>> def shard(number):
    ...     return itertools.islice(datasets.ImageSegments(), number, 2000, 4)
    >>> shards = [functools.partial(shard, number) for number in range(4)]
    >>> model = parallel.learn(metric_learning.KNNClassifier(), shards)
    >>> unseen = list(datasets.ImageSegments())[2000:]
    >>> sum(model.predict_one(x) == y for x, y in unseen) / len(unseen) > 0.9
    True
    """
    size = params.integer("shards_per_round", shards_per_round)
    if by is not None:
        columns = Columns(target, weight, label_time, by)
        return learn_groups(model, shards, executor, columns, size, progress)
    if label_time is not None:
        raise ValueError("label_time needs by=: shards that are merged have no order in time")
    model = copy.deepcopy(checked_learner(model))
    shards = to_shards(shards, target, weight, model._supervised)
    if min(size, len(shards)) > 1:
        model.clone()._merge([model.clone(), model.clone()])  # a refusal should not wait a round
    with engine_for(executor, shards) as engine, counter(len(shards), "shard", progress) as count:
        shards = engine.prepared(shards)
        for first in range(0, len(shards), size):
            task, learned = functools.partial(learn_shard, model), []
            for result in engine.read(task, shards[first : first + size]):
                learned.append(result)
                count()
            model = merged(model, learned)
    return model


def learn_shard(start: Any, samples: Iterable[Any]) -> Any:
    model, supervised = copy.deepcopy(start), start._supervised
    for x, y, w in triples(samples, supervised):
        verb = model.learn_many if is_batch(x) else model.learn_one
        if w is not None and not supervised:
            raise TypeError(f"{type(model).__name__} learns from no target, and takes no weights")
        verb(*((x, y) if supervised else (x,)), **({} if w is None else {"w": w}))
    return model
