"""Penalties that make linear models sparse, stated in your own feature and target names."""

from streamlearn.penalties._base import Penalty, Sum
from streamlearn.penalties._graph import GraphFusedLasso
from streamlearn.penalties._groups import GroupLasso
from streamlearn.penalties._simple import L1, L2, MultiTask, NonNegative
from streamlearn.penalties._tree import TreeLasso

__all__ = [
    "L1",
    "L2",
    "GraphFusedLasso",
    "GroupLasso",
    "MultiTask",
    "NonNegative",
    "Penalty",
    "Sum",
    "TreeLasso",
]
