"""The best structure under given scores, and marginals: chains, spanning trees, factor graphs."""

from streamlearn.inference._factor_graph import FactorGraph, Solution
from streamlearn.inference._functions import (
    best_paths,
    forward_backward,
    spanning_tree,
    tree_marginals,
    viterbi,
)

__all__ = [
    "FactorGraph",
    "Solution",
    "best_paths",
    "forward_backward",
    "spanning_tree",
    "tree_marginals",
    "viterbi",
]
