"""The batch optimum, by map-reduce of gradients."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from streamlearn._core import params
from streamlearn._core.progress import counter
from streamlearn._core.workers import Sample, Task, Workers
from streamlearn.optim import Report
from streamlearn.parallel._engines import Engine, engine_for
from streamlearn.parallel._learn import learn_shard
from streamlearn.parallel._merge import L, merged
from streamlearn.parallel._shards import to_shards, triples


@runtime_checkable
class Minimizable(Protocol):
    """A learner that brings its own batch solver."""

    def _check_has_optimum(self) -> None:
        """Raise ValueError if these parameters leave no smooth batch loss."""

    def _minimize(self, workers: Workers, tol: float, max_iter: int) -> Report | None:
        """Move this learner, which has learned the workers' shards once, to their optimum."""


@dataclasses.dataclass(frozen=True)
class _CountedWorkers:
    engine: Engine
    count: Callable[[], object]

    def refine(self, step: Task) -> None:
        self.engine.refine(step)

    def ask(self, task: Task) -> list[Any]:
        return self.engine.ask(task)

    def total(self, task: Task) -> Any:
        sums = sum(self.ask(task))
        self.count()
        return sums


def minimize(
    model: L,
    shards: Any,
    executor: Any = None,
    *,
    target: Any = None,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    progress: bool = False,
    weight: Any = None,
) -> L:
    """A new model with the weights that minimise the mean loss over the shards, plus the penalty.

    Workers keep their shards in memory. One round of `learn` finds the names and a starting point.
    In each further round they get the weights, and return their sums of losses and gradients.
    The covariance form needs only the first round. The result can go on learning.

    Parameters
    ----------
    model
        A `CRF`, or a sparse linear model with the squared or logistic loss. Only its parameters
        are used, and not what it has learned.
    shards, executor, target, progress, weight
        As for `learn`.
    tol, max_iter
        It stops when the optimality conditions hold to within `tol` of the largest gradient at
        zero, or warns after `max_iter` steps.

    Examples
    --------
    >>> import functools, itertools
    >>> from river import datasets
    >>> from streamlearn import linear_model, parallel, penalties
    >>> def shard(number):
    ...     return itertools.islice(datasets.Phishing(), number, None, 4)
    >>> shards = [functools.partial(shard, number) for number in range(4)]
    >>> model = parallel.minimize(linear_model.SparseClassifier(penalties.L1(0.05)), shards)
    >>> sum(model.predict_one(x) == y for x, y in datasets.Phishing()) / 1250 > 0.85
    True
    """
    _check_has_optimum(model)
    tol, max_iter = params.real("tol", tol), params.integer("max_iter", max_iter)
    shards, model = to_shards(shards, target, weight, True), model.clone()
    if not shards:
        return model
    with engine_for(executor, shards) as engine, counter(None, "round", progress) as count:
        engine.hold(engine.prepared(shards))
        model = merged(model, engine.ask(functools.partial(learn_shard, model)))
        count()
        engine.refine(_as_triples)
        report = model._minimize(_CountedWorkers(engine, count), tol, max_iter)
    if report is not None and not report.converged:
        warnings.warn(
            f"minimize stopped after {report.iterations} steps, with a residual of "
            f"{report.residual:.1e}: raise max_iter or tol, or strengthen the penalty",
            RuntimeWarning,
            stacklevel=2,
        )
    return model


def _as_triples(samples: list[Any]) -> list[Sample]:
    return list(triples(samples, supervised=True))


def _check_has_optimum(model: Any) -> None:
    if not isinstance(model, Minimizable):
        raise TypeError(
            f"minimize takes a CRF or a sparse linear model, not a {type(model).__name__}: "
            "try parallel.learn"
        )
    model._check_has_optimum()
