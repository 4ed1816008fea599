"""Enumeration and linear programming, to hold the kernels against."""

import itertools

import numpy as np
from scipy import optimize, sparse


def all_paths(scores, transitions):
    """Every allowed (labels, score) of a chain, best first."""
    n, m = scores.shape
    paths = [
        (list(y), scores[range(n), y].sum() + transitions[y[:-1], y[1:]].sum())
        for y in itertools.product(range(m), repeat=n)
    ]
    return sorted((path for path in paths if path[1] > -np.inf), key=lambda path: -path[1])


def is_tree(heads, single_root=True):
    for word in range(1, len(heads) + 1):
        for _ in heads:
            word = word and heads[word - 1]
        if word:
            return False
    return not single_root or list(heads).count(0) == 1


def all_trees(n, single_root=True):
    candidates = itertools.product(range(n + 1), repeat=n)
    return np.array([heads for heads in candidates if is_tree(heads, single_root)])


def total(unaries, tables, states):
    own = sum(table[tuple(states[v] for v in variables)] for variables, table in tables)
    return own + sum(scores[k] for scores, k in zip(unaries, states, strict=True))


def best_total(unaries, tables):
    assignments = itertools.product(*(range(len(scores)) for scores in unaries))
    return max(total(unaries, tables, states) for states in assignments)


def local_polytope(unaries, tables):
    """The arguments of `linprog` for the relaxation, with one unknown for each table entry."""
    starts = np.cumsum([0, *map(len, unaries)])
    entries = [(v, i, 1) for v in range(len(unaries)) for i in range(starts[v], starts[v + 1])]
    row, column = len(unaries), starts[-1]
    for variables, table in tables:
        for v, states in zip(variables, np.indices(table.shape), strict=True):
            entries += [(row + k, column + i, 1) for i, k in enumerate(states.ravel())]
            entries += [(row + k, starts[v] + k, -1) for k in range(len(unaries[v]))]
            row += len(unaries[v])
        column += table.size
    scores = np.concatenate([*unaries, *(table.ravel() for _, table in tables)])
    rows, columns, values = zip(*entries, strict=True)
    allowed = np.isfinite(scores)
    return {
        "c": -np.where(allowed, scores, 0),
        "A_eq": sparse.csr_array((values, (rows, columns)), dtype=float),
        "b_eq": np.arange(row) < len(unaries),
        "bounds": np.c_[np.zeros(column), allowed],
    }


def relaxed_total(unaries, tables):
    result = optimize.linprog(**local_polytope(unaries, tables), method="highs")
    return -result.fun if result.success else -np.inf
