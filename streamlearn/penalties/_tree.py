"""The tree-guided group lasso."""

import collections
import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial import distance

from streamlearn._core import params
from streamlearn._core.categories import column_of
from streamlearn.penalties._base import AXES, Layout, Names, Penalty, is_name
from streamlearn.penalties._structures import Groups
from streamlearn.penalties._term import Term

# A learned node higher than this joins outputs that have next to nothing in common.
SEPARATE_ABOVE = 0.9


class TreeLasso(Penalty):
    """A group lasso on every node of a tree (Kim and Xing, 2010).

    A node of height h has the weight (1 - h) times the heights of its ancestors, and a leaf has
    height 0, so the weights above any leaf sum to 1. A low node selects its children together,
    and a high one separately. A name outside the tree gets the plain lasso. A leaf may name a
    column of categories, for all its values.

    Parameters
    ----------
    alpha
        The strength, or None for the model to pick it.
    tree
        Nested `(height, [children])` with heights from 0 to 1 and names as leaves. None learns
        it, by average linkage on one minus the stream's correlations.
    over
        Whether the leaves name "inputs" or "outputs".

    Examples
    --------
    >>> from streamlearn.penalties import TreeLasso
    >>> penalty = TreeLasso(1.0, (1.0, [(0.0, ["a", "b"]), "c"]))
    >>> penalty.prox([[3.0, 4.0, 0.5]], outputs=["a", "b", "c"])
    array([[2.4, 3.2, 0. ]])
    """

    def __init__(self, alpha: float | None = None, tree: Any = None, over: str = "outputs") -> None:
        super().__init__(alpha)
        self.tree = tree
        self.over = params.choice("over", over, AXES)
        if tree is not None and not _is_node(tree):
            raise ValueError(f"tree must be None or (height, [children]), not {tree!r}")
        self._nodes = None if tree is None else _weighted_nodes(tree)

    @property
    def _learned_axes(self) -> set[str]:
        return {self.over} if self.tree is None else set()

    def _term(self, layout: Layout) -> Term:
        nodes = self._nodes or _weighted_nodes(cluster(*layout.correlation(self.over)))
        leaves = {name for names, _ in nodes for name in names}
        under = collections.defaultdict(list)
        for position, name in enumerate(getattr(layout, self.over)):
            by_column = name not in leaves and column_of(name) in leaves
            under[column_of(name) if by_column else name].append(position)
        nodes = nodes + [([name], 1.0) for name in under if name not in leaves]
        groups, weights = [], []
        for names, weight in nodes:
            if members := [position for name in names for position in under.get(name, ())]:
                groups.append(members)
                weights.append(weight)
        return Groups(groups, weights, self.over == "outputs", layout.joint, nested=True)


def _is_node(item: Any) -> bool:
    """A pair whose second half is a list. Names are hashable, so none looks like this."""
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], list)


def _weighted_nodes(tree: Any) -> list[tuple[list[Hashable], float]]:
    """The leaves under each node of positive weight, and that weight, with children first."""
    leaves: list[Hashable] = []
    nodes, seen = [], set()
    # A node waits on the stack, with the position of its first leaf, until its children are done.
    stack: list[tuple[Any, float, int | None]] = [] if tree is None else [(tree, 1.0, None)]
    while stack:
        item, share, first = stack.pop()
        if first is not None:
            nodes.append((leaves[first:] if share else [], share))
        elif _is_node(item):
            height, children = item
            if not children or id(children) in seen:
                raise ValueError(f"the tree's node {item!r} is empty, or occurs twice")
            seen.add(id(children))
            if not isinstance(height, numbers.Real) or not 0 <= float(height) <= 1:
                raise ValueError(f"the height above {children!r} must be 0 to 1, not {height!r}")
            stack.append((item, share * (1 - float(height)), len(leaves)))
            stack.extend((child, share * float(height), None) for child in reversed(children))
        elif is_name(item):
            leaves.append(item)
            nodes.append(([item], share))
        else:
            raise ValueError(f"{item!r} in the tree is neither a name nor (height, [children])")
    if repeated := [name for name, n in collections.Counter(leaves).items() if n > 1]:
        raise ValueError(f"the tree holds {repeated!r} more than once")
    return [(names, weight) for names, weight in nodes if weight > 0]


def cluster(names: Names, correlation: NDArray[np.float64]) -> Any:
    """The tree that these correlations suggest, or None for fewer than two names."""
    if len(names) < 2:
        return None
    merges = hierarchy.linkage(distance.squareform(1 - correlation, checks=False), "average")
    heights = merges[:, 2] / max(merges[-1, 2], 1e-12)
    nodes: list[Any] = list(names)
    for (a, b), height in zip(merges[:, :2].astype(int), heights.tolist(), strict=True):
        nodes.append((1.0 if height > SEPARATE_ABOVE else height, [nodes[a], nodes[b]]))
    return nodes[-1]
