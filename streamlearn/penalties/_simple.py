"""Penalties that need no structure."""

import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from streamlearn._core import params
from streamlearn._core.categories import column_of
from streamlearn.penalties._base import Layout, Penalty, is_name
from streamlearn.penalties._norms import Lasso, Orthant, Ridge, RowMax, RowNorm
from streamlearn.penalties._term import Term


class L1(Penalty):
    """The lasso (Tibshirani, 1996): `alpha * Σ |w|`. It drops single weights.

    Parameters
    ----------
    alpha
        The strength, or None for the model to pick it.
    weights
        `{feature: factor}`, to penalise some features more, less or not at all. Others have 1.
        A column of categories stands for all its values.

    Examples
    --------
    >>> from streamlearn.penalties import L1
    >>> L1(1.0).prox([3.0, -0.5])
    array([2., 0.])
    """

    def __init__(
        self, alpha: float | None = None, weights: Mapping[Hashable, float] | None = None
    ) -> None:
        super().__init__(alpha)
        if weights is not None and not isinstance(weights, Mapping):
            raise ValueError(f"weights must be None or {{feature: factor}}, not {weights!r}")
        self.weights = weights and {
            name: params.real(f"the weight of {name!r}", weight) for name, weight in weights.items()
        }

    def _term(self, layout: Layout) -> Term:
        if not self.weights:
            return Lasso()
        factor = self.weights.get
        factors = [factor(name, factor(column_of(name), 1.0)) for name in layout.inputs]
        return row_weighted_lasso(factors, layout)


def row_weighted_lasso(factors: list[float], layout: Layout) -> Lasso:
    column = np.array(factors, np.float64)[:, None]
    return Lasso(np.broadcast_to(column, (len(factors), len(layout.outputs))))


class L2(Penalty):
    """Ridge: `alpha / 2 * Σ w²`. It drops nothing; added to `L1` it makes the elastic net.

    Examples
    --------
    >>> from streamlearn.penalties import L2
    >>> L2(1.0).prox([3.0, -0.5])
    array([ 1.5 , -0.25])
    """

    def _term(self, layout: Layout) -> Term:
        return Ridge()


class MultiTask(Penalty):
    """`alpha * Σ_j ‖B_j‖` over the features j. It drops a feature for all outputs at once.

    Parameters
    ----------
    alpha
        The strength, or None for the model to pick it.
    norm
        "l2" (Obozinski, Taskar and Jordan, 2010), or "linf" (Turlach, Venables and Wright, 2005),
        which also draws a feature's weights to one magnitude.

    Examples
    --------
    >>> from streamlearn.penalties import MultiTask
    >>> MultiTask(2.5).prox([[3.0, 4.0], [1.0, 1.0]])
    array([[1.5, 2. ],
           [0. , 0. ]])
    """

    def __init__(self, alpha: float | None = None, norm: str = "l2") -> None:
        super().__init__(alpha)
        self.norm = params.choice("norm", norm, ("l2", "linf"))

    def _term(self, layout: Layout) -> Term:
        return RowNorm() if self.norm == "l2" else RowMax()

    def _noise_level(self, layout: Layout) -> float:
        size = max(len(layout.outputs), 1)
        level = largest_norm(size, len(layout.inputs))
        return level if self.norm == "l2" else level * math.sqrt(size)


class NonNegative(Penalty):
    """A constraint: these features' weights never fall below zero. It has no strength.

    Alone it gives an otherwise unpenalised fit. Add `L1()` for the non-negative lasso.

    Parameters
    ----------
    names
        The features that it holds for. None is all of them.

    Examples
    --------
    >>> from streamlearn.penalties import L1, NonNegative
    >>> (L1(1.0) + NonNegative(["price"])).prox([-3.0, -3.0], inputs=["price", "age"])
    array([ 0., -2.])
    """

    _is_constraint = True

    def __init__(self, names: Iterable[Hashable] | None = None) -> None:
        super().__init__(0.0)
        listed = isinstance(names, Iterable) and not isinstance(names, str | bytes)
        self.names: list[Hashable] | None = None
        if names is not None:
            self.names = list(names) if listed else None
            if self.names is None or not all(map(is_name, self.names)):
                raise ValueError(f"names must be None or a list of features, not {names!r}")

    def _term(self, layout: Layout) -> Term:
        if self.names is None:
            return Orthant()
        held = set(self.names)
        marks = [name in held or column_of(name) in held for name in layout.inputs]
        return Orthant(np.array(marks, np.uint8))


def largest_norm(size: float, count: int) -> float:
    """About the largest norm among `count` standard normal vectors of this size."""
    return math.sqrt(size - 1) + math.sqrt(2 * math.log(2 + count))
