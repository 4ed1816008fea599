"""Holds a learner to what streamlearn promises about its input.

>>> from streamlearn import checks, metric_learning
>>> checks.check_estimator(metric_learning.KNNClassifier(window_size=20))
"""

from collections.abc import Callable, Iterator
from typing import Any

from streamlearn.checks import _rows, _sentences

__all__ = ["check_estimator", "yield_checks"]


def check_estimator(model: Any) -> None:
    """Run every check on a new clone of the model. The first failure raises AssertionError."""
    for check in yield_checks(model):
        check(model.clone({"seed": 0} if hasattr(model, "seed") else {}))


def yield_checks(model: Any) -> Iterator[Callable[[Any], None]]:
    """The checks that apply to a model. Each takes a seeded one that has learned nothing."""
    return (_sentences if hasattr(model, "_input") else _rows).yield_checks(model)
