"""What a shard can be: a function that yields samples, or a partition of a Dask collection."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw

from streamlearn._core.workers import Sample, is_batch


@dataclasses.dataclass(frozen=True)
class Shard:
    """`read` gives the samples. It takes the computed `partitions`, which Dask has delayed."""

    number: int
    read: Callable[..., Iterable[Any]]
    partitions: tuple[Any, ...] = ()


@dataclasses.dataclass(frozen=True)
class Columns:
    """The columns of a frame that are not features. Each is a name, a list of names, or None."""

    target: Any
    weight: Any
    label_time: Any = None
    by: Any = None

    def _named(self) -> Iterator[tuple[str, Any]]:
        for role, given in vars(self).items():
            if given is not None:
                yield from (
                    (role, name) for name in (given if isinstance(given, list) else [given])
                )

    def check(self, present: Any, supervised: bool) -> None:
        if self.target is None and supervised:
            raise ValueError("say which column of the DataFrame to learn, with target=")
        for role, name in self._named():
            if name not in present:
                raise ValueError(
                    f"{role}={name!r} is not a column of the DataFrame, which has "
                    f"{', '.join(map(repr, present)):.500}"
                )

    def split(self, frame: Any) -> tuple[Any, Any, Any, Any]:
        """The features, the target, the weights and the labels' times."""
        table = nw.from_native(frame, eager_only=True)

        def column(name: Any) -> Any:
            if isinstance(name, list):
                return table[:, [table.columns.index(each) for each in name]].to_native()
            return None if name is None else table.get_column(name).to_native()

        features = table.drop(list({name for _, name in self._named()})).to_native()
        return features, column(self.target), column(self.weight), column(self.label_time)


def to_shards(shards: Any, target: Any, weight: Any, supervised: bool) -> list[Shard]:
    if is_dask(shards) and hasattr(shards, "columns"):
        (columns := Columns(target, weight)).check(shards.columns, supervised)
        return from_partitions(functools.partial(_as_batch, columns), shards)
    if hasattr(shards, "columns"):
        raise TypeError(
            "a frame in memory has no shards: give by= for a model a group, or cut it into "
            "partitions with dask.dataframe.from_pandas"
        )
    for name, value in ("target", target), ("weight", weight):
        if value is not None:
            raise ValueError(
                f"{name} names columns of a Dask DataFrame, and these shards are not one"
            )
    if is_dask(shards):
        return from_partitions(iter, shards)
    if not isinstance(shards, Iterable):
        raise TypeError(
            "shards must be a list of functions that yield (x, y), or a Dask DataFrame or Bag, "
            f"not a {type(shards).__name__}"
        )
    functions = []
    for number, function in enumerate(shards):
        if not callable(function):
            raise TypeError(
                f"shard {number} is a {type(function).__name__}, not a function that yields "
                "(x, y): for a list of samples, pass functools.partial(iter, samples)"
            )
        functions.append(Shard(number, function))
    return functions


def is_dask(shards: Any) -> bool:
    return "dask" in sys.modules and hasattr(shards, "to_delayed")


def from_partitions(read: Callable[[Any], Iterable[Any]], collection: Any) -> list[Shard]:
    return [Shard(number, read, (part,)) for number, part in enumerate(collection.to_delayed())]


def _as_batch(columns: Columns, frame: Any) -> list[Sample]:
    return [columns.split(frame)[:3]]


def triples(samples: Iterable[Any], supervised: bool) -> Iterator[Sample]:
    """Each `(x, y, w)` of a shard, which may leave out w, and for an unsupervised learner y."""
    for sample in samples:
        if isinstance(sample, tuple | list) and len(sample) in (2, 3):
            yield sample[0], sample[1], _weight(sample[2]) if len(sample) == 3 else None
        elif not supervised and (isinstance(sample, Mapping) or is_batch(sample)):
            yield sample, None, None
        else:
            raise TypeError(
                f"a shard must yield (x, y) pairs, or (x, y, w), not {repr(sample)[:80]}"
            )


def _weight(third: Any) -> Any:
    """River's streams give it as {"w": w}."""
    return third["w"] if isinstance(third, Mapping) and third.keys() == {"w"} else third
