"""How much of what a forest says comes from each column."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn._core.categories import column_of

MOST_ROWS = 1000


def of_columns(forest: Any) -> dict[Hashable, float]:
    """Each column's share of the variance of the scores, over a sample of the stored rows.

    A column's part is the mean squared change in a row's scores when it takes another row's value.
    """
    table, features = forest.table, forest.table.features
    shares = dict.fromkeys(map(column_of, features.names()), 0.0)
    positions = forest.window.queue()[:: 1 + forest.window.count // MOST_ROWS]
    cells = np.asarray(table.cells)[: table.n_columns, positions]
    others = cells[:, np.random.default_rng(0).permutation(len(positions))]
    changes: dict[int, Any] = {}
    for age in range(min(forest.n_trees, forest.ring - 1) if len(positions) else 0):
        tree = (forest.n_trees - 1 - age) % forest.ring
        tests = np.asarray(forest.tests)[:, :, tree]
        values = forest.keep**age * np.asarray(forest.values)[tree, :, : forest.n_outputs]
        columns = tests[:, 0].astype(int)
        own, swapped = (_bits(tests, rows[columns]) for rows in (cells, others))
        for column in set(columns.tolist()):
            leaves = np.where((columns == column)[:, None], swapped, own).sum(axis=0)
            changes[column] = changes.get(column, 0) + values[leaves] - values[own.sum(axis=0)]
    for slot, name in zip(features.slots(), features.names(), strict=True):
        if slot < table.n_slots and table.columns[slot] in changes:
            shares[column_of(name)] = float(np.square(changes[table.columns[slot]]).sum())
    total = sum(shares.values()) or 1
    return {column: share / total for column, share in shares.items()}


def _bits(tests: Any, values: Any) -> Any:
    """What each level's test adds to each row's leaf."""
    _, low, high, missing = tests.T[:, :, None]
    passes = (low < values) & (values <= high) | np.isnan(values) & (missing != 0)
    return passes * 2 ** np.arange(len(tests))[:, None]
