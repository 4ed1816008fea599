"""Group sparse additive models."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from river import base

from streamlearn._core import frames, params, values
from streamlearn._core.learner import Learner
from streamlearn.linear_model._base import Sample, to_weight
from streamlearn.linear_model._curves.fit import Curves
from streamlearn.linear_model._curves.state import AdditiveState
from streamlearn.optim import Report
from streamlearn.optim._problem import MOST_ITERATIONS, TOLERANCE, Effort
from streamlearn.penalties import GroupLasso
from streamlearn.penalties._groups import Grouping


class AdditiveRegressor(Learner, base.MiniBatchRegressor):
    """A sum of curves, one a feature, that are kept or dropped in groups (GroupSpAM).

    Following Yin, Chen and Xing (2012), with each curve f_j centred, it minimises

        mean((y - b - Σ f_j(x_j))²) / 2 + alpha Σ_g sqrt(|g| Σ_{j in g} mean(f_j²)).

    Each curve is a cubic spline whose knots follow the feature's quantiles, and is flat beyond
    them. A roughness penalty that fades as 1 / rows steadies it where data is thin. A missing
    value contributes nothing.

    Parameters
    ----------
    alpha
        The strength, in the target's units. None picks it from the stream, and skips the odd row
        whose target lies far outside the range of all before it.
    groups
        `{group: features}`, or a function from a feature to its group. Any other feature is a
        group by itself, so None gives SpAM (Ravikumar, Lafferty, Liu and Wasserman, 2009).
    n_splines
        How many B-splines make a curve.
    forgetting
        What each row multiplies the weight of the earlier ones by.
    max_features
        More features are refused: memory and time grow as `(n_splines * features)²`.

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

    _state: AdditiveState

    def __init__(
        self,
        alpha: float | None = None,
        groups: Grouping | None = None,
        n_splines: int = 8,
        forgetting: float = 1.0,
        max_features: int = 500,
    ) -> None:
        grouping = GroupLasso(alpha, {} if groups is None else groups)
        self.alpha = grouping.alpha
        self.groups = None if groups is None else grouping.groups
        self.n_splines = params.integer("n_splines", n_splines, 4, 32)
        self.forgetting = params.real("forgetting", forgetting, 0, 1, above=True)
        self.max_features = params.integer("max_features", max_features)
        curves = Curves(grouping, self.n_splines, self.forgetting)
        self._state = AdditiveState(curves, self.max_features)

    def learn_one(self, x: Sample, y: float, w: float = 1.0) -> None:
        """Learn a row and its target, with sample weight `w`."""
        self._state.learn_one(x, values.to_target(y), to_weight(w))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one sample weight a row, or one for all."""
        batch = frames.to_batch(X)
        n = len(batch)
        self._state.learn_many(batch, frames.to_targets(y, n), frames.to_weights(w, n))

    def predict_one(self, x: Sample) -> float:
        """The intercept plus each feature's curve."""
        return self._state.predict_one(x)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        return frames.series_like(X, self._state.predict_many(frames.to_batch(X)))

    def solve(self, tol: float = TOLERANCE, max_iter: int = MOST_ITERATIONS) -> Report:
        """Move the curves to the optimum for all the rows seen, and report how close they came."""
        effort = Effort("auto", params.real("tol", tol), params.integer("max_iter", max_iter))
        return self._state.solve(effort) or Report(0.0, 0.0, 0, True, "apg")

    @property
    def selected_features(self) -> list[Hashable]:
        """The features whose curves are not zero, in order of arrival."""
        return list(self._state.selected()[0])

    @property
    def intercept(self) -> float:
        """The mean target, to which the curves are added."""
        return self._state.selected()[1]

    def component(self, feature: Hashable, values: ArrayLike) -> NDArray[np.float64]:
        """A feature's curve at these values. Its mean over the stream is zero."""
        points = np.asarray(values, np.float64)
        return self._state.component(feature, points.ravel()).reshape(points.shape)

    def _merge(self, models: list[Self]) -> None:
        if models:
            self._state.merge([model.clone(include_attributes=True)._state for model in models])
