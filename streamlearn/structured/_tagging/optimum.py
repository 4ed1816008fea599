"""The batch problem of a CRF. A point has a row for each feature, and then the rows of links."""

import functools
import operator
from typing import Any

import numpy as np
from scipy import optimize

from streamlearn._core.workers import Workers
from streamlearn.optim import Report
from streamlearn.optim._batch import Array, Loss, apg, pooled
from streamlearn.penalties import L1, L2, Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout
from streamlearn.structured._schemes import Scheme
from streamlearn.structured._tagging.corpus import Corpus
from streamlearn.structured._tagging.kernels import ChainState

# A weight's curvature at the optimum is about UNCERTAINTY times the sum of its squared values
# under the true labels, plus FLOOR. The scaling changes the number of rounds, not the result.
UNCERTAINTY, FLOOR = 0.1, 1e-4


def minimize_chain(
    state: ChainState,
    penalty: Penalty,
    scheme: Scheme | None,
    max_features: int,
    workers: Workers,
    tol: float,
    max_iter: int,
) -> Report | None:
    """Move a state that has learned the workers' shards to their optimum."""
    known, labels, weights = state.feature_weights()
    if not labels:
        return None
    workers.refine(Corpus.of)
    named = workers.ask(operator.attrgetter("features"))
    features = list(dict.fromkeys(name for names in (known, *named) for name in names))
    if len(features) > max_features:
        raise ValueError(
            f"the shards have {len(features)} features, and the optimum needs them all: raise "
            f"max_features from {max_features}"
        )
    workers.refine(operator.methodcaller("aligned", features, labels))
    workers.refine(operator.methodcaller("centred", state.centres()))
    n_sentences, n = np.sum(list(workers.ask(_sizes)), axis=0)
    evidence = workers.total(_evidence)
    squares, barriers = evidence.sum(axis=1), 0 if scheme is None else scheme.barriers(labels)
    unseen = np.zeros((len(features) - len(known), len(labels)))
    start = np.vstack([weights, unseen, state.link_weights()[1]])

    def loss(point: Array) -> tuple[float, Array]:
        means = workers.total(functools.partial(_sums, point, barriers)) / n
        return float(means[-1]), means[:-1].reshape(point.shape)

    split = len(features)
    if all(
        type(t) in (L1, L2) and not getattr(t, "weights", None) for t in protocol.parts(penalty)
    ):
        curvatures = (UNCERTAINTY * evidence + FLOOR) / n
        best, report = _quasi_newton(loss, penalty, start, split, curvatures, tol, max_iter)
    else:
        bound = protocol.bind(penalty, Layout(features, labels, joint=True))
        curvatures = np.append(pooled(squares[:split] / n, bound.partition(0)), squares[split:] / n)
        best, report = apg(loss, bound, start, curvatures, tol, max_iter)
    slopes = n_sentences * loss(best)[1][:split]
    state.assign(features, labels, best[:split], best[split:], slopes, float(n_sentences))
    return report


def _sizes(corpus: Corpus) -> Array:
    return np.array([len(corpus), corpus.sample_weights.sum()])


def _evidence(corpus: Corpus) -> Array:
    """For each weight of a point, the sum of its squared values under the true labels.

    An unknown label is shared evenly among all of them.
    """
    width, firsts = len(corpus.labels), corpus.starts[:-1]
    shares = np.vstack([np.eye(width), np.full(width, 1 / width)])[corpus.truth]
    weighed = np.repeat(corpus.sample_weights, np.diff(corpus.starts))[:, None] * shares
    previous = np.roll(shares, 1, axis=0)
    previous[firsts] = 0
    squares = corpus.tokens.copy().power(2)  # power() reorders its matrix
    ends = [weighed[firsts].sum(axis=0), weighed[corpus.starts[1:] - 1].sum(axis=0)]
    return np.vstack([squares.T @ weighed, *ends, previous.T @ weighed])


def _sums(point: Array, barriers: Any, corpus: Corpus) -> Array:
    """The gradient, flat, and then the loss."""
    weights, links = np.split(point, [len(corpus.features)])
    loss, *gradients = corpus.loss_and_gradients(weights, links + barriers)
    return np.hstack([*(gradient.ravel() for gradient in gradients), loss])


def _quasi_newton(
    loss: Loss,
    penalty: Penalty,
    start: Array,
    n_penalised: int,
    curvatures: Array,
    tol: float,
    max_iter: int,
) -> tuple[Array, Report]:
    """L-BFGS-B on an elastic net, whose lasso is smooth in a weight's positive and negative parts.

    The weight of a transition that never occurs has its optimum at minus infinity. Proximal
    gradient creeps there, and takes many times the rounds.
    """
    penalised = (np.arange(len(start)) < n_penalised)[:, None]
    lasso, ridge = (
        penalised * sum(t.alpha or 0 for t in protocol.parts(penalty) if type(t) is kind)
        for kind in (L1, L2)
    )
    roots = np.sqrt(curvatures + ridge)
    signs = np.array([1.0, -1.0] if lasso.any() else [1.0])[:, None, None]
    lowest = 0 if lasso.any() else -np.inf
    unit = np.abs(loss(np.zeros_like(start))[1] / roots).max() or 1.0

    def objective(flat: Array) -> tuple[float, Array]:
        parts = flat.reshape(-1, *start.shape) / roots
        weights = (signs * parts).sum(axis=0)
        value, gradient = loss(weights)
        value += np.sum(lasso * parts) + np.sum(ridge * weights**2) / 2
        return value, ((signs * (gradient + ridge * weights) + lasso) / roots).ravel()

    found: Any = optimize.minimize(
        objective,
        np.maximum(signs * start * roots, lowest).ravel(),
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(0, np.inf) if lasso.any() else None,
        options={"gtol": tol * unit, "ftol": 0, "maxiter": max_iter, "maxfun": 20 * max_iter},
    )
    residual = np.abs(np.minimum(found.jac, found.x - lowest)).max() / unit
    weights = (signs * found.x.reshape(-1, *start.shape)).sum(axis=0) / roots
    # Short of max_iter, it stops only where rounding hides any further descent.
    return weights + 0.0, Report(found.fun, residual, found.nit, found.status != 1, "l-bfgs-b")
