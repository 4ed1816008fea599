"""Knots that follow a stream, and the maps between the splines of two sets of knots."""

import numpy as np
from numpy.typing import NDArray

from streamlearn.linear_model._solvers.quadratic_steps import splines_of
from streamlearn.optim._batch import Array

SKETCH_SIZE = 48
LEVELS = np.linspace(0, 1, SKETCH_SIZE)


def sketched(sketch: Array, weights: Array, values: Array, value_weights: Array) -> Array:
    """Evenly spaced quantiles of each column, ends included, of an old sketch and new values.

    `weights` is what each old column stands for. NaN is left out; a column of nothing else stays.
    """
    points = np.vstack([sketch, values])
    masses = np.vstack([np.tile(weights / SKETCH_SIZE, (SKETCH_SIZE, 1)), value_weights])
    points[masses == 0] = np.nan
    order = np.argsort(points, axis=0, kind="stable")
    points, masses = np.take_along_axis(points, order, 0), np.take_along_axis(masses, order, 0)
    counts, totals = (~np.isnan(points)).sum(axis=0), masses.cumsum(axis=0)
    # One search serves all the columns, once each has a stretch of the line to itself.
    columns = np.arange(points.shape[1])
    line = (totals / np.where(counts > 0, totals[-1], 1) + 2 * columns).T.ravel()
    found = np.searchsorted(line, LEVELS[:, None] + 2 * columns) - len(points) * columns
    found = np.minimum(found, counts - 1)
    found[-1] = counts - 1
    return np.where(counts > 0, np.take_along_axis(points, np.maximum(found, 0), 0), sketch)


def suggested(sketch: Array, n_knots: int) -> Array:
    """Knots by feature: the range, short of any lone far value, and points by the quantiles."""
    low, high = sketch[2], sketch[-3]
    reach = np.where(high > low, 2 * (high - low), np.inf)
    first, last = np.maximum(sketch[0], low - reach), np.minimum(sketch[-1], high + reach)
    shares = np.linspace(0, 1, n_knots)
    quantiles = np.clip(sketch[np.rint(shares * (SKETCH_SIZE - 1)).astype(int)], first, last)
    # A share of even spacing keeps knots apart where one value is very common.
    knots = 0.8 * (quantiles - first) + 0.2 * shares[:, None] * (last - first) + first
    knots[0], knots[-1] = first, last
    knots[:, last - first <= np.maximum(1e-12 * np.abs(first), 1e-100)] = 0
    return np.ascontiguousarray(np.minimum(knots, knots[-1]).T)


def stale(knots: Array, wanted: Array, at_rest: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The features whose knots should move, with those furthest out of their range first.

    Each move blurs a feature's past a little, so a range that is not `at_rest` moves in strides.
    """
    span = knots[:, -1] - knots[:, 0]
    beyond = np.maximum(knots[:, 0] - wanted[:, 0], wanted[:, -1] - knots[:, -1])
    adrift = np.abs(knots - wanted).max(axis=1) > 0.15 * span
    found = np.flatnonzero((beyond > np.where(at_rest, 0.005, 0.05) * span) | adrift)
    return found[np.argsort(-np.arctan2(beyond, span)[found], kind="stable")]


def conversion(sketch: Array, source: Array, target: Array) -> tuple[Array, Array]:
    """For each feature, A and b such that its target splines are about `source splines @ A + b`.

    They are fitted on the sketch's values, so they are exact for a feature that has few.
    """
    old, new = (splines_of(sketch, knots).transpose(1, 0, 2) for knots in (source, target))
    old_mean, new_mean = old.mean(axis=1, keepdims=True), new.mean(axis=1, keepdims=True)
    old = old - old_mean
    inverse = matrix_power(old.transpose(0, 2, 1) @ old, -1)
    maps = inverse @ old.transpose(0, 2, 1) @ (new - new_mean)
    return np.ascontiguousarray(maps), np.ascontiguousarray((new_mean - old_mean @ maps)[:, 0])


def matrix_power(blocks: Array, power: float) -> Array:
    """Of each of a stack of covariances of splines, without its null directions."""
    values, vectors = np.linalg.eigh(blocks)
    kept = values > np.maximum(1e-8 * values[:, -1:], 1e-20)
    powers = np.where(kept, values, 1) ** power * kept
    return (vectors * powers[:, None, :]) @ vectors.transpose(0, 2, 1)
