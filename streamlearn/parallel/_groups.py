"""A model for each group of a frame's rows."""

import copy
import functools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from streamlearn._batches import learn_table
from streamlearn._core import frames, values
from streamlearn._core.progress import counter
from streamlearn.parallel._engines import engine_for
from streamlearn.parallel._shards import Columns, Shard, from_partitions, is_dask

_POSITION = "streamlearn: position of the row"


class _Group(NamedTuple):
    start: int  # the position of its first row
    key: Hashable
    content: Any  # its rows, and later its model


def learn_groups(
    model: Any, frame: Any, executor: Any, columns: Columns, n_shards: int, progress: bool
) -> dict[Hashable, Any]:
    if not hasattr(model, "learn_one"):
        raise TypeError(f"model must be a learner, not a {type(model).__name__}")
    if not hasattr(frame, "columns"):
        raise TypeError(f"by names a column, and a {type(frame).__name__} is not a data frame")
    if is_dask(frame):
        columns.check(frame.columns, model._supervised)
        shards = _shuffled(frame, columns.by, n_shards)
    else:
        table = nw.from_native(frame, eager_only=True)
        columns.check(table.columns, model._supervised)
        found = _groups(table, columns.by, np.arange(len(table)))
        shards = [Shard(n, functools.partial(iter, [group])) for n, group in enumerate(found)]
    learned: list[_Group] = []
    with engine_for(executor, shards) as engine, counter(len(shards), "shard", progress) as count:
        task, shards = functools.partial(_learn_each, model, columns), engine.prepared(shards)
        for first in range(0, len(shards), n_shards):
            for groups in engine.read(task, shards[first : first + n_shards]):
                learned += groups
                count()
    return {group.key: group.content for group in sorted(learned)}


def _shuffled(frame: Any, by: Any, n_shards: int) -> list[Shard]:
    """Each group comes whole to one shard. A shuffle loses the order, so the rows carry theirs."""
    from dask.utils import get_default_shuffle_method

    # A peer-to-peer shuffle lives in the workers, and may be gone before a later round reads it.
    method = "tasks" if get_default_shuffle_method() == "p2p" else None
    numbered = frame.map_partitions(_numbered, meta=_numbered(frame._meta, {"number": 0}))
    shuffled = numbered.shuffle(
        by, npartitions=max(frame.npartitions, n_shards), shuffle_method=method
    )
    return from_partitions(functools.partial(_groups_in_order, by), shuffled)


def _numbered(partition: Any, partition_info: Any) -> Any:
    first = partition_info["number"] << 32
    return partition.assign(**{_POSITION: first + np.arange(len(partition), dtype=np.int64)})


def _groups_in_order(by: Any, partition: Any) -> Iterator[_Group]:
    ordered = partition.sort_values(_POSITION)
    positions = ordered.pop(_POSITION).to_numpy()
    return _groups(nw.from_native(ordered, eager_only=True), by, positions)


def _groups(table: Any, by: Any, positions: Any) -> Iterator[_Group]:
    def keys(name: Any) -> list[Hashable]:
        cells = frames.to_list(table.get_column(name).to_native(), len(table))
        return [None if values.is_null(cell) else cell for cell in cells]

    members: dict[Hashable, list[int]] = {}
    every_key = zip(*map(keys, by), strict=True) if isinstance(by, list) else keys(by)
    for row, key in enumerate(every_key):
        members.setdefault(key, []).append(row)
    for key, rows in members.items():
        yield _Group(positions[rows[0]], key, table[rows, :].to_native())


def _learn_each(start: Any, columns: Columns, groups: Iterable[_Group]) -> list[_Group]:
    learned = []
    for group in groups:
        model, (X, y, w, label_time) = copy.deepcopy(start), columns.split(group.content)
        try:
            learn_table(model, X, y, w=w, label_time=label_time)
        except Exception as error:
            error.add_note(f"This happened in the group {group.key!r}.")
            raise
        learned.append(group._replace(content=model))
    return learned
