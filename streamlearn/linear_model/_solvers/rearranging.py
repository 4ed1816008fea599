"""Quadratic solvers that are made from others: for more outputs, and for merged copies."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn._core.distinct import distinct_rows
from streamlearn.linear_model._solvers import capacity
from streamlearn.linear_model._solvers.gradient import pool_moments, summed
from streamlearn.linear_model._solvers.interface import Copy
from streamlearn.linear_model._solvers.quadratic_steps import MEAN, MISSING, NONZEROS, VARIANCE
from streamlearn.optim import _covariances
from streamlearn.optim._batch import Array
from streamlearn.optim._wide import Indices

COUNTS = ("n_rows", "rows_seen", "weight_seen", "n_entries", "total")
MERGING_ROUNDS = 8  # of fits, in which the held rows' expansions settle


def _sources(copy: Copy, new: Any) -> tuple[Indices, Array]:
    """For each new column: the old column that it comes from, or -1, and the multiple of it."""
    old, outputs = copy.solver, copy.outputs
    sources, factors = np.full(new.n_columns, -1), np.zeros(new.n_columns)
    if not old.binary:
        sources[outputs], factors[outputs] = np.arange(len(outputs)), 1
    elif old.n_outputs and new.binary:
        sources[0], factors[0] = 0, 1 if outputs[old.positive] == new.positive else -1
    elif old.n_outputs:
        sources[outputs], factors[outputs] = 0, old.signs() / 2
    return sources, factors


def placed(copy: Copy, like: Any, n_outputs: int) -> Any:
    """A copy's equal, with the features of `like` and so many of its outputs."""
    old, slots, outputs = copy
    new = type(old)(like.settings, like.features, like.outputs, n_outputs)
    new.correlations, size = like.correlations, max(old.n_splines, 1)
    inputs = (slots[:, None] * size + np.arange(size)).ravel()
    sources, factors = _sources(copy, new)
    targets = np.arange(old.n_targets) if old.exclusive else outputs

    def by_column(array: Any, scales: Any = factors) -> Array:
        return np.asarray(array)[..., sources] * scales

    for name in (*COUNTS, "offset", "strength", "turn", "typical_loss", "until_settling"):
        setattr(new, name, getattr(old, name))
    new.strengths, new.drift.memories, new.lipschitz = (
        old.strengths,
        old.drift.memories,
        old.lipschitz,
    )
    for ours, theirs in (new, old), (new.drift, old.drift):
        weights = by_column(np.asarray(theirs.weights)[:, :, : len(inputs)].swapaxes(1, 2))
        np.asarray(ours.weights)[:, : new.n_columns, inputs] = weights.swapaxes(1, 2)
        np.asarray(ours.intercepts)[:, : new.n_columns] = by_column(theirs.intercepts)
    for name in ("masses", "noise", "loss_shares")[: 2 + old.regression]:
        np.asarray(getattr(new, name))[: new.n_columns] = by_column(
            getattr(old, name), sources >= 0
        )
    for ours, theirs in (new.centres, old.centres), (new.gains, old.gains):
        np.asarray(ours)[inputs] = theirs[: len(inputs)]
    np.asarray(new.drift.paces)[inputs] = old.drift.paces[: len(inputs)]
    for name in old.BY_SLOT:
        np.asarray(getattr(new, name)).T[slots] = np.asarray(getattr(old, name)).T[: len(slots)]
    if old.n_splines:
        np.asarray(new.knots)[slots] = old.knots[: len(slots)]
    np.asarray(new.targets)[targets] = old.targets[: len(targets)]
    new.loss.adopt_scales([(old.loss, targets)])
    if old.exclusive and (sources >= 0).any():  # a new class has had about one row
        intercepts = np.asarray(new.intercepts)[:, : new.n_columns]
        intercepts[:, sources < 0] = intercepts[:, sources >= 0].mean() - math.log(
            1 + old.rows_seen
        )

    cohort_of = new.cohort_of
    if old.is_exact:
        cohort_of = np.unique(np.append(old.cohort_of, -1)[sources], return_inverse=True)[1]
    new.settled = _covariances.rearranged(
        old.settled, cohort_of, sources, factors, (inputs, new.n_inputs)
    )
    _place_rows(copy, new, by_column)
    arrivals = np.flatnonzero(sources < 0)
    np.asarray(new.held.points)[:, arrivals] = np.asarray(new.intercepts)[0, arrivals]
    new.make_plans()
    return new


def _place_rows(copy: Copy, new: Any, by_column: Any) -> None:
    old, held, n = copy.solver.held, new.held, copy.solver.held.count
    held.grow("held", n)
    held.count, held.n_fresh = n, old.n_fresh
    np.asarray(held.X)[:n, copy.slots] = np.asarray(old.X)[:n, : len(copy.slots)]
    Y, old_Y = np.asarray(held.Y)[:n], np.asarray(old.Y)[:n, : copy.solver.n_targets]
    Y[:] = np.nan
    if not new.exclusive:
        Y[:, copy.outputs] = old_Y
    elif n:
        Y[:, :1] = copy.outputs[old_Y.astype(np.intp)]
    for name in ("points", "offsets"):
        np.asarray(getattr(held, name))[:n, : new.n_columns] = by_column(getattr(old, name))[:n]
    for name in ("weights", "numbers"):
        np.asarray(getattr(held, name))[:n] = getattr(old, name)[:n]


def merged(base: Any, copies: Sequence[Copy], n_outputs: int) -> Any:
    """All that copies have added to a base. It is exact for the squared loss.

    With another loss, a row that the base held counts once for each copy that has settled it
    since. That gives a few hundred rows too much weight, but taking it out could leave a negative
    curvature. Copies that forget have each lost part of the base, so they are averaged.
    """
    whole = base.with_outputs(n_outputs)
    parts = [placed(copy, base, n_outputs) for copy in copies if copy.solver.n_rows]
    if not parts:
        return whole
    everyone, n_shared = [whole, *parts], whole.n_rows
    for solver in everyone:
        solver.take_in()
    if whole.n_splines:
        whole.share_knots(parts)
    if whole.is_exact:
        _share_cohorts(everyone)
    is_averaged = n_shared > 0 and whole.forgetting < 1
    times = 1 / len(parts) if is_averaged else 1.0
    terms = [(times, part.settled) for part in parts]
    whole.settled = _covariances.pooled([*terms, (1 - times * len(parts), whole.settled)])
    whole.offset += sum(times * (part.offset - whole.offset) for part in parts)
    _pool_rows(whole, parts, n_shared, times)
    _pool_sums(whole, parts, is_averaged)
    _average_weights(whole, parts)
    whole.make_plans()
    for _ in range(1 if whole.is_exact else MERGING_ROUNDS):
        whole.refit()
    whole.settle(capacity.n_held(whole))
    whole.refit()
    return whole


def _share_cohorts(everyone: Sequence[Any]) -> None:
    """Split them all alike. If any has settled rows, all do, so the base's can be taken out."""
    histories = np.transpose([solver.cohort_of for solver in everyone])
    cohort_of = distinct_rows(np.asarray(histories))[1]
    any_settled = any(solver.settled.has_matrices for solver in everyone)
    for solver in everyone:
        solver.settled = _covariances.rearranged(
            solver.settled, cohort_of, np.arange(len(cohort_of))
        )
        if any_settled:
            solver.settle(0)


def _held_arrays(solver: Any) -> dict[str, Array]:
    n, k = solver.held.count, solver.n_columns
    widths = {"X": solver.width, "Y": solver.n_targets, "points": k, "offsets": k}
    arrays = {
        name: np.array(getattr(solver.held, name))[:n, :size] for name, size in widths.items()
    }
    return arrays | {
        name: np.array(getattr(solver.held, name))[:n] for name in ("weights", "numbers")
    }


def _pool_rows(whole: Any, parts: Sequence[Any], n_shared: int, times: float) -> None:
    tables = [_held_arrays(part) for part in parts]
    holds_all = times == 1 and not any(part.settled.has_matrices for part in parts)
    for i, table in enumerate(tables):
        is_shared = table["numbers"] < n_shared
        if holds_all:  # the first copy's stand for those of all
            table |= {name: array[~is_shared | (i == 0)] for name, array in table.items()}
        else:
            table["weights"] *= np.where(is_shared, 1 / len(parts), times)
    n = sum(len(table["weights"]) for table in tables)
    whole.held.grow("held", n)
    whole.held.count = n
    for name in tables[0]:
        joined = np.concatenate([table[name] for table in tables])
        np.asarray(getattr(whole.held, name))[tuple(map(slice, joined.shape))] = joined


def _pool_sums(whole: Any, parts: Sequence[Any], is_averaged: bool) -> None:
    """The counts, and the moments of the features and the targets."""
    width, n_targets = whole.width, whole.n_targets
    n_rows = summed(whole, parts, "n_rows")
    sums, targets = np.asarray(whole.feature_sums)[:, :width], np.asarray(whole.targets)[:n_targets]
    if is_averaged:
        sums[:], targets[:], whole.total = 0, 0, 0.0

    def feature_moments(solver: Any) -> Array:
        own = np.asarray(solver.feature_sums)[:, :width]
        return np.column_stack(
            [np.maximum(solver.total - own[MISSING], 0), own[MEAN], own[VARIANCE]]
        )

    def squared_weights(own: Array) -> Array:
        return own[:n_targets, 3] * (own[:n_targets, 0] / whole_weight) ** 2

    features, theirs = feature_moments(whole), [np.asarray(part.targets) for part in parts]
    pool_moments(features, [(feature_moments(part), np.arange(width)) for part in parts])
    sums[NONZEROS] += sum(part.feature_sums[NONZEROS, :width] - sums[NONZEROS] for part in parts)
    before = targets.copy()
    pool_moments(targets[:, :3], [(own, np.arange(n_targets)) for own in theirs])
    whole_weight = np.where(targets[:, 0] > 0, targets[:, 0], 1)
    squares = sum(map(squared_weights, theirs)) - (len(parts) - 1) * squared_weights(before)
    targets[:, 3] = np.clip(squares, 0, 1)
    for name in COUNTS:
        setattr(whole, name, summed(whole, parts, name))
    sums[MISSING] = np.maximum(whole.total - features[:, 0], 0)
    sums[MEAN], sums[VARIANCE] = features[:, 1:].T
    np.maximum(sums[NONZEROS], 0, out=sums[NONZEROS])
    if is_averaged:
        sums[[MISSING, NONZEROS]] /= len(parts)
        targets[:, 0] /= len(parts)
        whole.total /= len(parts)
        whole.n_rows = n_rows
        for name in ("rows_seen", "weight_seen"):
            setattr(whole, name, sum(getattr(part, name) for part in parts) / len(parts))


def _average_weights(whole: Any, parts: Sequence[Any]) -> None:
    """The fit starts from the mean of the copies' weights, and the held rows are expanded there."""
    n, k, rows = whole.n_inputs, whole.n_columns, [part.n_rows for part in parts]

    def mean(arrays: Any) -> Array:
        return np.average([np.asarray(array) for array in arrays], axis=0, weights=rows)

    weights = mean(np.asarray(part.weights)[:, :k, :n] for part in parts)
    np.asarray(whole.weights)[:, :k, :n] = weights
    np.asarray(whole.noise)[:k] = mean(part.noise[:k] for part in parts)
    whole.loss.adopt_scales([(part.loss, np.arange(k)) for part in parts])
    whole.typical_loss = float(mean(part.typical_loss for part in parts))
    whole.strengths = type(whole.strengths)(whole.strengths.size)
    whole.strengths.losses = mean(part.strengths.losses for part in parts)
    whole.strengths.spreads = mean(part.strengths.spreads for part in parts)
    whole.drift.memories = type(whole.strengths)(whole.drift.memories.size)
    if not whole.is_exact:
        lines = [(*part.line(), part.fills()) for part in parts]
        intercepts = mean(level - line @ centres for line, level, centres in lines)
        inputs = whole.inputs_of(np.asarray(whole.held.X)[: whole.held.count, : whole.width])
        points = inputs @ mean(line for line, _, _ in lines).T + intercepts
        np.asarray(whole.held.points)[: whole.held.count, :k] = points
