"""The batch problem of a sparse linear model."""

import functools
import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from streamlearn._core.frames import Table
from streamlearn._core.standardizer import pooled_sums
from streamlearn._core.workers import Task, Workers, is_batch, unweighted
from streamlearn.linear_model._sparse.covariance_form import CovarianceForm
from streamlearn.linear_model._sparse.objective import Objective
from streamlearn.optim import Report
from streamlearn.optim._batch import Array

Tables = list[tuple[Table, Table]]  # of features and of targets, for each batch of a shard

Moments = list[tuple[int, list[Hashable], Array]]  # of each batch: its rows, names and columns


def minimize(model: Any, workers: Workers, tol: float, max_iter: int) -> Report | None:
    """Move a model that has learned the workers' shards to their optimum."""
    kind, size = model._state.visit(lambda form: (type(form), form.width * form.n_outputs))
    if not size:
        return None
    if kind is CovarianceForm:
        model.solve(tol=tol, max_iter=max_iter)  # which gives its own warning
        return None
    workers.refine(unweighted)
    workers.refine(functools.partial(_to_tables, model.clone()))
    moments = [batch for shard in workers.ask(_moments) for batch in shard]
    model._state.visit(functools.partial(_set_moments, moments))
    objective = model._objective()
    workers.refine(functools.partial(_with_objective, objective))
    optimum, report = objective.minimize(
        lambda point: workers.total(functools.partial(_sums, point)), tol, max_iter
    )
    model._adopt(optimum)
    return report


def _to_tables(reader: Any, samples: list[Any]) -> Tables:
    tables = []
    for batched, run in itertools.groupby(samples, lambda pair: is_batch(pair[0])):
        for X, y in run if batched else [map(list, zip(*run, strict=True))]:
            names, matrix = reader._table(X)
            tables.append(((names, matrix), reader._target_table(y, matrix.shape[0])))
    return tables


def _moments(tables: Tables) -> Moments:
    """For each column: the count, mean and squared deviations of its non-zeros, and its gaps."""
    moments = []
    for (names, matrix), _ in tables:
        entries = sparse.coo_array(matrix)
        gaps = np.isnan(entries.data)
        known = ~gaps & (entries.data != 0)
        columns, values = entries.col[known], entries.data[known]
        add_up = functools.partial(np.bincount, minlength=len(names))
        counts = add_up(columns)
        means = add_up(columns, values) / np.maximum(counts, 1)
        squares = add_up(columns, (values - means[columns]) ** 2)
        columns = np.c_[counts, means, squares, add_up(entries.col[gaps])]
        moments.append((matrix.shape[0], list(names), columns))
    return moments


def _set_moments(moments: Moments, form: Any) -> None:
    """Online learning tames wild values, so its scales depend on the order. These do not."""
    parts, n_rows = form.parts(), sum(n for n, _, _ in moments)
    placed = [
        (part, np.array([form.features.find(name) for name in names], np.intp))
        for _, names, part in moments
    ]
    form.standardizer.assign(n_rows, pooled_sums(np.zeros((form.width, 4)), placed))
    form.adopt(form.summary(), parts)


def _with_objective(objective: Objective, tables: Tables) -> list[Task]:
    """The objective goes to each worker once, and not with every point."""
    return [functools.partial(objective.sums, X=X, y=y) for X, y in tables]


def _sums(point: Array, blocks: list[Task]) -> Any:
    return sum(block(point) for block in blocks)
