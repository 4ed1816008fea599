"""What a shard can be: a function that yields samples, or a partition of a Dask collection."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from streamlearn._core.workers import Sample, is_batch


@dataclasses.dataclass(frozen=True)
class Shard:
    """`read` gives the samples. It takes the computed `partitions`, which Dask has delayed."""

    number: int
    read: Callable[..., Iterable[Any]]
    partitions: tuple[Any, ...] = ()


def to_shards(shards: Any, target: Any, weight: Any, supervised: bool) -> list[Shard]:
    if _is_dask(shards) and hasattr(shards, "columns"):
        return _from_frame(shards, target, weight, supervised)
    for name, value in ("target", target), ("weight", weight):
        if value is not None:
            raise ValueError(
                f"{name} names columns of a Dask DataFrame, and these shards are not one"
            )
    if _is_dask(shards):
        return _from_partitions(iter, shards)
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


def _is_dask(shards: Any) -> bool:
    return "dask" in sys.modules and hasattr(shards, "to_delayed")


def _from_partitions(read: Callable[[Any], Iterable[Any]], collection: Any) -> list[Shard]:
    return [Shard(number, read, (part,)) for number, part in enumerate(collection.to_delayed())]


def _from_frame(frame: Any, target: Any, weight: Any, supervised: bool) -> list[Shard]:
    if target is None and supervised:
        raise ValueError("say which column of the DataFrame to learn, with target=")
    names = [] if target is None else target if isinstance(target, list) else [target]
    if absent := [name for name in names if name not in frame.columns]:
        raise ValueError(f"the target {absent[0]!r} is not a column of the DataFrame")
    if weight is not None and weight not in frame.columns:
        raise ValueError(f"the weight {weight!r} is not a column of the DataFrame")
    others = names if weight is None else [*names, weight]
    return _from_partitions(functools.partial(_split, others, target, weight), frame)


def _split(others: list[Any], target: Any, weight: Any, frame: Any) -> list[Sample]:
    y, w = (None if name is None else frame[name] for name in (target, weight))
    return [(frame.drop(columns=others), y, w)]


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
