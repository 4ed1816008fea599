"""One model from several."""

import copy
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from river import base as river_base

from streamlearn._batches import is_learner
from streamlearn._core.learner import Learner

L = TypeVar("L", bound=Learner)


def merge(models: Iterable[L], *, start: L | None = None) -> L:
    """A new model that holds what these learned from separate shards. They stay as they are.

    Features, classes and words are aligned by name. The covariance form and `SAGEClassifier`
    merge exactly, and the others approximately.

    Parameters
    ----------
    models
        Learners of one class with the same parameters, though their seeds may differ.
    start
        The model of which they all began as copies, if it had learned anything. What it knew is
        then counted once, not once a model.

    Raises
    ------
    NotImplementedError
        If there is no sound way to merge this kind of model.

    Examples
    --------
    >>> from streamlearn import parallel, topics
    >>> north, south = topics.SAGEClassifier(), topics.SAGEClassifier()
    >>> north.learn_one({"snow": 5, "the": 2}, "cold")
    >>> south.learn_one({"the": 2, "sand": 5}, "hot")
    >>> both = parallel.merge([north, south])
    >>> both.predict_one({"snow": 1}), both.predict_one({"sand": 1})
    ('cold', 'hot')
    """
    if not isinstance(models, Iterable):
        raise TypeError(f"models must be a list of learners, not a {type(models).__name__}")
    models = list(models)
    if not models:
        raise ValueError("there is nothing to merge: give at least one model")
    for model in models if start is None else [*models, start]:
        _check_alike(models[0], checked_learner(model))
    return merged(models[0].clone() if start is None else copy.deepcopy(start), models)


def merged(start: L, models: list[L]) -> L:
    """`start` is used up."""
    if len(models) == 1:
        return copy.deepcopy(models[0])
    start._merge(models)
    return start


def checked_learner(model: L) -> L:
    if not is_learner(model):
        raise TypeError(
            f"a {type(model).__name__} cannot be merged, only streamlearn's own learners: apply "
            "the other steps of a pipeline inside each shard"
        )
    return model


def _check_alike(first: Learner, other: Learner) -> None:
    if type(other) is not type(first):
        raise ValueError(f"a {type(first).__name__} cannot be merged with a {type(other).__name__}")
    theirs = _settings(other)
    for name, value in _settings(first).items():
        if value != theirs[name]:
            raise ValueError(
                f"models with different parameters cannot be merged: {name} is "
                f"{getattr(first, name)!r} in one and {getattr(other, name)!r} in another"
            )


def _settings(value: Any) -> Any:
    """A form of a parameter that is equal for its copies, even those from another process."""
    if isinstance(value, river_base.Base):
        names = [name for name in inspect.signature(type(value)).parameters if name != "seed"]
        return {"": type(value).__name__} | {n: _settings(getattr(value, n)) for n in names}
    if isinstance(value, Mapping):
        return {key: _settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_settings(item) for item in value]
    return getattr(value, "__qualname__", type(value)) if callable(value) else value
