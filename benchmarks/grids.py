"""Random pairwise models on a square grid."""

from typing import Any

import numpy as np

from streamlearn.inference import FactorGraph


def potts(side: int, n_states: int, coupling: float, seed: int = 0) -> tuple[Any, list[Any]]:
    """Scores uniform on [-1, 1], and for each edge a reward for agreeing within the coupling."""
    rng, n = np.random.default_rng(seed), side * side
    edges = [(i, i + 1) for i in range(n) if (i + 1) % side]
    edges += [(i, i + side) for i in range(n - side)]
    unaries = rng.uniform(-1, 1, size=(n, n_states))
    return unaries, [(edge, rng.uniform(-coupling, coupling) * np.eye(n_states)) for edge in edges]


def dense(side: int, n_states: int, coupling: float, seed: int = 0) -> tuple[Any, list[Any]]:
    """The same, with every entry of an edge's table drawn from within the coupling."""
    (unaries, tables), rng = potts(side, n_states, coupling, seed), np.random.default_rng([seed, 1])
    return unaries, [(edge, rng.uniform(-coupling, coupling, t.shape)) for edge, t in tables]


def graph_of(unaries: Any, tables: list[Any]) -> FactorGraph:
    graph = FactorGraph()
    for scores in unaries:
        graph.add_variable(scores)
    for variables, table in tables:
        graph.add_factor(variables, table)
    return graph
