"""Group sparse additive models."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from river import base

from streamlearn._core import params
from streamlearn._core.categories import Category, column_of
from streamlearn.linear_model._base import Sample
from streamlearn.linear_model._curves.solver import CurveSolver
from streamlearn.linear_model._model import explanation
from streamlearn.linear_model._model.state import LinearState
from streamlearn.linear_model._regressors import _OneTarget
from streamlearn.linear_model._solvers.settings import Settings, checked_forgetting
from streamlearn.optim import Report
from streamlearn.optim._problem import MOST_ITERATIONS, TOLERANCE, Effort
from streamlearn.penalties import GroupLasso
from streamlearn.penalties._groups import Grouping


class AdditiveRegressor(_OneTarget, base.MiniBatchRegressor):
    """A sum of curves, one a feature, that are kept or dropped in groups (GroupSpAM).

    Following Yin, Chen and Xing (2012), with each curve f_j centred, it minimises

        mean(loss(y, b + Σ f_j(x_j))) + alpha Σ_g sqrt(|g| Σ_{j in g} mean(f_j²)).

    Each curve is a cubic spline whose knots follow the feature's quantiles. Beyond them it goes
    on along the line through its two ends. A roughness penalty that fades as 1 / rows steadies it
    where data is thin. A missing value contributes nothing. A column of categories has a height
    for each of its values.

    Parameters
    ----------
    alpha
        The strength, in the target's units. None picks it from the stream.
    groups
        `{group: features}`, or a function from a feature to its group. Any other feature is a
        group by itself, so None gives SpAM (Ravikumar, Lafferty, Liu and Wasserman, 2009).
    n_splines
        How many B-splines make a curve.
    max_features
        More features are refused: memory and time grow as `(n_splines * features)²`. So are
        more than 10,000 splines in all. Each value of a column of categories counts as a feature.
    forgetting, loss, quantile, nominal_attributes, confidence_level
        As for `SparseRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn.linear_model import AdditiveRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, size=(3000, 5))
    >>> model = AdditiveRegressor()
    >>> model.learn_many(X, X[:, 2] ** 2 + rng.normal(0, 0.3, 3000))
    >>> model.selected_features
    [2]
    >>> model.component(2, [-1.5, 0, 1.5]).round(1)
    array([ 0.9, -1.3,  0.9])
    """

    def __init__(
        self,
        alpha: float | None = None,
        groups: Grouping | None = None,
        n_splines: int = 8,
        forgetting: float | str | None = None,
        max_features: int = 500,
        loss: str = "squared",
        quantile: float = 0.5,
        nominal_attributes: Any = None,
        confidence_level: float = 0.95,
    ) -> None:
        grouping = GroupLasso(alpha, {} if groups is None else groups)
        self.alpha = grouping.alpha
        self.groups = None if groups is None else grouping.groups
        self.n_splines = params.integer("n_splines", n_splines, 4, 32)
        self.forgetting = checked_forgetting(forgetting)
        self.max_features = params.integer("max_features", max_features)
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._set_loss(loss, quantile, confidence_level)
        settings = Settings(
            grouping,
            self.loss,
            "auto",
            joint=True,
            max_features=self.max_features,
            quantile=self.quantile,
            nominal=self.nominal_attributes,
            n_splines=self.n_splines,
        )
        advice = (
            "raise max_features or lower n_splines, or choose among them first with SparseRegressor"
        )
        self._state = LinearState(settings.with_forgetting(self.forgetting), CurveSolver, advice)

    def solve(self, tol: float = TOLERANCE, max_iter: int = MOST_ITERATIONS) -> Report:
        """Move the curves to the optimum for all the rows seen, and report how close they came."""
        effort = Effort("auto", params.real("tol", tol), params.integer("max_iter", max_iter))
        return self._state.visit(lambda solver: solver.solve(effort))

    @property
    def selected_features(self) -> list[Hashable]:
        """The columns whose curves are not zero, in order of arrival."""
        return list(dict.fromkeys(map(column_of, self._state.visit(CurveSolver.ends))))

    @property
    def intercept(self) -> float:
        """What the curves are added to: with the squared loss, the mean target."""
        return self._state.visit(_intercept)

    def component(self, feature: Hashable, values: ArrayLike) -> NDArray[np.float64]:
        """A column's curve at these numbers or categories. Its mean over the stream is zero."""
        return self._state.visit(lambda solver: _heights(solver, feature, values))

    def debug_one(self, x: Sample, decimals: int = 5) -> str:
        """A table of the terms that add up to the prediction, or with "poisson" to its log."""
        decimals = params.integer("decimals", decimals, 0, 100)

        def explain(solver: CurveSolver, row: dict[int, float], special: explanation.Terms) -> str:
            terms = dict.fromkeys(map(column_of, solver.features.names()), 0.0)
            for name, slot in zip(solver.features.names(), solver.features.slots(), strict=True):
                terms[column_of(name)] += solver.component(slot, np.array([row.get(slot, 0.0)]))[0]
            for column, term in special.items():
                terms[column] += term[0]
            cells = explanation.cells(solver.features, x, row, special)
            given = {cell.column for cell in cells}
            absent = [name for name, term in terms.items() if term and name not in given]
            cells += [explanation.Cell(name, "absent", -1, 0.0, False) for name in absent]
            heights = [terms.get(cell.column, 0.0) for cell in cells]
            return explanation.of_curves(cells, heights, _intercept(solver), decimals)

        return self._state.visit_row(x, explain)


def _intercept(solver: CurveSolver) -> float:
    return float(solver.line()[1].sum())


def _heights(solver: CurveSolver, feature: Hashable, values: ArrayLike) -> NDArray[np.float64]:
    names = solver.features.names()
    if levels := [name for name in names if type(name) is Category and name.column == feature]:
        given = np.asarray(values, object)
        marks = [np.array([value == name.value for value in given.flat], float) for name in levels]
        heights = map(solver.component, map(solver.features.find, levels), marks)
        return np.sum(list(heights), axis=0).reshape(given.shape)
    if (slot := solver.features.find(feature)) < 0:
        raise ValueError(f"the model has not seen a feature called {feature!r}")
    points = np.asarray(values, np.float64)
    return solver.component(slot, points.ravel()).reshape(points.shape)
