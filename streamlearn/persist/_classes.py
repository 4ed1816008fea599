"""The allow-list: the only classes and functions that a model file can name."""

import importlib
from typing import Any

from streamlearn._core.learner import Learner
from streamlearn.penalties import Penalty

FAMILIES = ("events", "linear_model", "metric_learning", "structured", "topics")
FUNCTIONS = ("structured.template", "structured.token_features")


class Unstorable(TypeError, ValueError):
    """The model is of the wrong type for a file, or one of its values is."""


def unstorable(value: Any, place: str) -> Unstorable:
    return Unstorable(
        f"{place} is or holds a {type(value).__name__}, which a model file cannot store: it takes "
        "streamlearn's own learners and penalties, river's steps for text and columns, pipelines "
        "of them, and plain values. For other steps, functions and classes, give save and load "
        "allow_pickle=True"
    )


def name_of(value: Learner | Penalty, place: str) -> str:
    for name, registered in value._registry.items():
        if registered is type(value):
            return name
    raise unstorable(value, place)


def learner_named(name: str) -> type[Learner]:
    if (family := name.partition(".")[0]) in FAMILIES:
        importlib.import_module(f"streamlearn.{family}")
    return _look_up(Learner._registry, name)


def penalty_named(name: str) -> type[Penalty]:
    return _look_up(Penalty._registry, name)


def function_named(name: str) -> Any:
    family, _, function = _look_up({known: known for known in FUNCTIONS}, name).partition(".")
    return getattr(importlib.import_module(f"streamlearn.{family}"), function)


def _look_up(registry: dict[str, Any], name: str) -> Any:
    if name not in registry:
        raise ValueError(
            f"this model names the unknown class {name[:80]!r}: it is foreign, or from a newer "
            "streamlearn"
        )
    return registry[name]
