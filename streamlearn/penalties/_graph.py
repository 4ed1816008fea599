"""The graph-guided fused lasso."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import params
from streamlearn.penalties._base import AXES, Layout, Names, Penalty, is_name
from streamlearn.penalties._structures import Fusion
from streamlearn.penalties._term import Term

Edge = tuple[Hashable, Hashable, float]
LEAST_CORRELATION = 0.5
MOST_EDGES_A_NAME = 20


class GraphFusedLasso(Penalty):
    """`alpha * Σ |r| |w_a - sign(r) w_b|` over the edges (a, b, r) (Kim, Sohn and Xing, 2009).

    It draws linked weights together, and drops nothing by itself: add `L1` for that. An edge
    takes effect once both its names have been seen.

    Parameters
    ----------
    alpha
        The strength, or None for the model to pick it.
    edges
        `(name, name)` or `(name, name, signed weight)` tuples. None joins names whose correlation
        in the stream exceeds 0.5 in size, with that correlation as the weight; at most the
        strongest 20 edges a name, on average.
    over
        Whether the edges join "inputs" or "outputs".

    Examples
    --------
    >>> from streamlearn.penalties import GraphFusedLasso
    >>> GraphFusedLasso(1.0, [("a", "b")]).prox([[1.0, 2.0, 5.0]], outputs=["a", "b", "c"])
    array([[1.5, 1.5, 5. ]])
    """

    def __init__(
        self, alpha: float | None = None, edges: Iterable[Any] | None = None, over: str = "outputs"
    ) -> None:
        super().__init__(alpha)
        if edges is not None and not isinstance(edges, Iterable):
            raise ValueError(f"edges must be None or a list of pairs of names, not {edges!r}")
        self.edges = None if edges is None else [_checked_edge(edge) for edge in edges]
        self.over = params.choice("over", over, AXES)

    @property
    def _learned_axes(self) -> set[str]:
        return {self.over} if self.edges is None else set()

    def _present(self, layout: Layout) -> list[tuple[int, int, float]]:
        edges = link(*layout.correlation(self.over)) if self.edges is None else self.edges
        at = layout.positions(self.over)
        return [(at[a], at[b], r) for a, b, r in edges if r and a in at and b in at]

    def _term(self, layout: Layout) -> Term:
        edges = self._present(layout)
        return Fusion([e[:2] for e in edges], [e[2] for e in edges], self.over == "outputs")

    def _noise_level(self, layout: Layout) -> float:
        # A name's edges share the work of holding it to its neighbours.
        edges = self._present(layout)
        linked = {end for edge in edges for end in edge[:2]}
        degree = 2 * sum(abs(edge[2]) for edge in edges) / len(linked) if edges else 1
        return super()._noise_level(layout) / degree


def _checked_edge(edge: Any) -> Edge:
    parts = tuple(edge) if isinstance(edge, tuple | list | np.ndarray) else ()
    if len(parts) not in (2, 3) or not all(map(is_name, parts[:2])):
        raise ValueError(f"an edge must be (name, name) or (name, name, weight), not {edge!r}")
    a, b, weight = (*parts, 1.0)[:3]
    if a == b:
        raise ValueError(f"an edge joins {a!r} to itself")
    return a, b, params.real(f"the weight of edge {(a, b)!r}", weight, -1e100, 1e100)


def link(names: Names, correlation: NDArray[np.float64]) -> list[Edge]:
    """The graph that these correlations suggest."""
    a, b = np.nonzero(np.triu(np.abs(correlation) > LEAST_CORRELATION, 1))
    strongest = np.argsort(-np.abs(correlation[a, b]), kind="stable")
    kept = np.sort(strongest[: MOST_EDGES_A_NAME * len(names)])
    return [(names[i], names[j], correlation[i, j]) for i, j in zip(a[kept], b[kept], strict=True)]
