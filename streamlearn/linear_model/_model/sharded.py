"""The batch problem of a sparse linear model."""

import functools
import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from streamlearn._core import frames
from streamlearn._core.frames import Table
from streamlearn._core.standardizer import pooled_sums
from streamlearn._core.workers import Sample, Task, Workers, is_batch
from streamlearn.linear_model._model.objective import Objective
from streamlearn.linear_model._solvers.interface import BaseSolver
from streamlearn.optim import Report
from streamlearn.optim._batch import Array

Tables = list[tuple[Table, Table, Array]]  # the features, targets and weights of each batch
Sums = list[tuple[float, list[Hashable], Array]]  # of each batch: its weight, names and columns


def minimize(model: Any, workers: Workers, tol: float, max_iter: int) -> Report | None:
    """Move a model that has learned the workers' shards to their optimum."""
    state = model._state
    if not all(state.sizes()):
        return None
    if state.is_quadratic and model.loss == "squared":
        model.solve(tol=tol, max_iter=max_iter)  # which gives its own warning
        return None
    workers.refine(functools.partial(_to_tables, model.clone()))
    sums = [batch for shard in workers.ask(_column_sums) for batch in shard]
    state.visit(functools.partial(_set_scales, sums))
    objective = state.visit(Objective)
    workers.refine(functools.partial(_with_objective, objective))
    optimum, report = objective.minimize(
        lambda point: workers.total(functools.partial(_sums, point)), tol, max_iter
    )
    state.visit(lambda solver: solver.set_coefficients(*optimum))
    state.visit(lambda _: state.forget_far_effects())
    return report


def _to_tables(reader: Any, samples: list[Sample]) -> Tables:
    tables = []
    for batched, run in itertools.groupby(samples, lambda sample: is_batch(sample[0])):
        weighed = [(x, y, 1.0 if w is None else w) for x, y, w in run]
        for X, y, w in weighed if batched else [map(list, zip(*weighed, strict=True))]:
            names, matrix = reader._table(X)
            n = matrix.shape[0]
            tables.append(((names, matrix), reader._target_table(y, n), frames.to_weights(w, n)))
    return tables


def _column_sums(tables: Tables) -> Sums:
    """For each column: the weight, mean and squared deviations of its non-zeros, and its gaps."""
    sums = []
    for (names, matrix), _, w in tables:
        entries = sparse.coo_array(matrix)
        gaps = np.isnan(entries.data)
        known = ~gaps & (entries.data != 0)
        columns, values, masses = entries.col[known], entries.data[known], w[entries.row[known]]
        add_up = functools.partial(np.bincount, minlength=len(names))
        totals = add_up(columns, masses)
        means = add_up(columns, masses * values) / np.where(totals > 0, totals, 1)
        squares = add_up(columns, masses * (values - means[columns]) ** 2)
        missing = add_up(entries.col[gaps], w[entries.row[gaps]])
        sums.append((float(w.sum()), list(names), np.c_[totals, means, squares, missing]))
    return sums


def _set_scales(sums: Sums, solver: BaseSolver) -> None:
    """Online learning leaves out far values, so its scales depend on the order. These do not."""
    placed = [
        (part, np.array([solver.features.find(name) for name in names], np.intp))
        for _, names, part in sums
    ]
    total = sum(weight for weight, _, _ in sums)
    solver.set_moments(total, pooled_sums(np.zeros((solver.width, 4)), placed))


def _with_objective(objective: Objective, tables: Tables) -> list[Task]:
    """The objective goes to each worker once, and not with every point."""
    return [functools.partial(objective.sums, X=X, y=y, w=w) for X, y, w in tables]


def _sums(point: Array, blocks: list[Task]) -> Any:
    return sum(block(point) for block in blocks)
