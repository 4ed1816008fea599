"""Least squares under any penalty."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import frames, params, values
from streamlearn.linear_model._base import Sample, Weights, _SparseLinear, named, to_weight
from streamlearn.linear_model._sparse import pairs as products
from streamlearn.linear_model._sparse import targets
from streamlearn.linear_model._sparse.covariance_form import CovarianceForm
from streamlearn.linear_model._sparse.form import Form
from streamlearn.linear_model._sparse.state import LinearState
from streamlearn.optim import Report
from streamlearn.optim._problem import METHODS, MOST_ITERATIONS, TOLERANCE, Effort
from streamlearn.penalties import Penalty

TARGET = "y"


class _LeastSquares(_SparseLinear):
    def __init__(
        self,
        penalty: Penalty | None = None,
        solver: str = "auto",
        standardize: bool = True,
        forgetting: float = 1.0,
        pairs: Iterable[tuple[Any, Any]] | None = None,
        pair_alpha: float | None = None,
        max_features: int = 1_000_000,
        learning_rate: float | None = None,
    ) -> None:
        settings = self._settings(penalty, standardize, forgetting, max_features, learning_rate)
        self.solver = params.choice("solver", solver, ("auto", "covariance", "ftrl"))
        self.pairs = None if pairs is None else products.checked_pairs(pairs)
        self.pair_alpha = None if pair_alpha is None else params.real("pair_alpha", pair_alpha)
        if self.pair_alpha is not None:
            if not self.pairs:
                raise ValueError("pair_alpha needs pairs, a list of (feature, feature)")
            whole = products.with_own_strength(settings.penalty, self.pairs, self.pair_alpha)
            settings = settings._replace(penalty=whole)
        joint = not isinstance(self, base.MultiTargetRegressor)
        self._state = LinearState(settings._replace(solver=self.solver, joint=joint))

    def _table(self, X: Any) -> frames.Table:
        table = frames.to_table(X)
        return products.extended_table(*table, self.pairs) if self.pairs else table

    def _on_covariances(
        self, what: str, function: Callable[[CovarianceForm], Any], renew: bool = False
    ) -> Any:
        def checked(form: Form) -> Any:
            if not isinstance(form, CovarianceForm):
                reason = "was asked for" if self.solver == "ftrl" else "took over as the model grew"
                raise ValueError(f'{what} needs solver="covariance", but FTRL {reason}')
            return function(form)

        return self._state.visit(checked, renew)

    def solve(
        self, method: str = "auto", tol: float = TOLERANCE, max_iter: int = MOST_ITERATIONS
    ) -> Report:
        """Move the weights to the optimum for all the rows seen, and report how close they came.

        Parameters
        ----------
        method
            "apg" is accelerated proximal gradient, "spg" smoothing proximal gradient, and "higt"
            hierarchical group thresholding. "auto" takes "higt" if there are many groups to skip.
        tol, max_iter
            It stops when the report's `residual` is within `tol`, or warns after `max_iter` steps.
        """
        effort = Effort(
            params.choice("method", method, METHODS),
            params.real("tol", tol),
            params.integer("max_iter", max_iter),
        )
        report = self._on_covariances("solve", lambda form: form.solve(effort), renew=True)
        if not report.converged:
            warnings.warn(
                f"solve stopped after {report.iterations} steps, with a residual of "
                f"{report.residual:.1e}: call it again, or raise max_iter or tol",
                RuntimeWarning,
                stacklevel=2,
            )
        return report

    @property
    def alpha_max(self) -> float:
        """The least strength at which every penalised weight is zero.

        In a sum it is that of the first term, with the others kept in proportion. For a fusion
        term alone it is where all is fused, and for `L2` alone it is infinite.
        """

        def find(form: CovarianceForm) -> float:
            return form.pose()[0].alpha_max(form.tracker.strength) if form.has_weights else 0.0

        return self._on_covariances("alpha_max", find)

    def _path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        strengths = [params.real("each of alphas", alpha) for alpha in alphas]

        def walk(form: CovarianceForm) -> list[dict[Any, Weights]]:
            if not form.has_weights:
                return [{name: {} for name in form.outputs.names()} for _ in strengths]
            problem, gains = form.pose()
            path = problem.path(strengths, form.tracker.strength)
            return [named(form, weights * gains[:, None]) for weights in path]

        return self._on_covariances("path", walk)


class SparseRegressor(_LeastSquares, base.MiniBatchRegressor):
    """Linear regression with exact zeros: it minimises `mean((y - b - w·x)²) / 2 + penalty(w)`.

    It needs no scaler and no tuning. In the covariance form, one pass and `solve()` give the
    batch optimum, and between calls to `solve()` the weights follow it closely.

    Parameters
    ----------
    penalty
        Any of `streamlearn.penalties`, or a sum. None is an `L1` whose strength comes from the
        stream.
    solver
        "covariance" is exact, costs the square of the number of features a row, and holds at most
        5,000. "ftrl" (McMahan, 2011) costs a row's non-zeros. "auto" starts with the first, and
        hands over to the second past 2,048 features. While a strength is left to the model, it also
        skips the odd row that lies far outside the range of all before it.
    standardize
        Whether the penalty sees each weight times its feature's deviation, so that units do not
        matter. Either way, `weights` is in raw units and no scale can make learning diverge.
    forgetting
        What each row multiplies the weight of the earlier ones by.
    pairs
        `(a, b)` tuples. The product of each becomes a further feature, named `(a, "*", b)`.
    pair_alpha
        The lasso strength of the products. With None they are penalised like any other feature.
    max_features
        Past this many features, FTRL evicts the least useful ones.
    learning_rate
        FTRL's. None sets it from the length of the rows.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn.linear_model import SparseRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 30))
    >>> model = SparseRegressor()
    >>> model.learn_many(X, 3 * X[:, 4] - 2 * X[:, 9] + rng.normal(0, 0.5, 2000))
    >>> {feature: round(weight, 1) for feature, weight in model.weights.items()}
    {4: 3.0, 9: -2.0}
    """

    def learn_one(self, x: Sample, y: float, w: float = 1.0) -> None:
        """Learn a row and its target, with sample weight `w`."""
        x = products.extended_row(x, self.pairs) if self.pairs else x
        self._state.learn_one(x, TARGET, values.to_target(y), to_weight(w))

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], NDArray[np.float64]]:
        return [TARGET], frames.to_targets(y, n_rows)[:, None]

    def predict_one(self, x: Sample) -> float:
        """The intercept plus the weighted features."""
        return self._state.score_one(products.extended_row(x, self.pairs) if self.pairs else x)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        return frames.series_like(X, self._state.scores_many(self._batch(X))[0].sum(axis=1))

    @property
    def weights(self) -> Weights:
        """`{feature: weight}`, in raw units, without the zeros."""
        return self._coefficients()[0].get(TARGET, {})

    @property
    def intercept(self) -> float:
        """The prediction for a row of zeros."""
        return self._coefficients()[1].get(TARGET, 0.0)

    def path(self, alphas: Iterable[float]) -> list[Weights]:
        """The optimal `weights` at each strength, as `alpha_max` measures it. Nothing changes."""
        return [weights.get(TARGET, {}) for weights in self._path(alphas)]


class SparseMultiTargetRegressor(_LeastSquares, base.MultiTargetRegressor):
    """Several regressions under one penalty, which can tie their weights together.

    A row may lack some targets, or give them as None or NaN. The covariance form then takes each
    target's mean loss over its own rows; FTRL counts a missing target's loss as zero. The
    parameters are those of `SparseRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn import linear_model, penalties
    >>> rng = np.random.default_rng(0)
    >>> model = linear_model.SparseMultiTargetRegressor(penalties.MultiTask(0.2))
    >>> for a, b, c in rng.normal(size=(500, 3)):
    ...     model.learn_one({"a": a, "b": b, "c": c}, {"up": 2 * a, "down": -a})
    >>> model.solve().converged
    True
    >>> {target: list(weights) for target, weights in model.weights.items()}
    {'up': ['a'], 'down': ['a']}
    """

    def learn_one(self, x: Sample, y: Mapping[Any, Any], w: float = 1.0, **kwargs: Any) -> None:
        """Learn a row and its `{target: value}`, with sample weight `w`."""
        x = products.extended_row(x, self.pairs) if self.pairs else x
        self._state.learn_targets(x, targets.to_targets(y, False), to_weight(w))

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], NDArray[np.float64]]:
        return targets.to_target_table(y, n_rows, False)

    def predict_one(self, x: Sample) -> dict[Any, Any]:
        """`{target: value}`."""
        return self._state.scores_one(products.extended_row(x, self.pairs) if self.pairs else x)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row, with the targets in order of arrival."""
        return frames.frame_like(X, *self._state.scores_many(self._batch(X)))

    @property
    def weights(self) -> dict[Any, Weights]:
        """`{target: {feature: weight}}`, in raw units, without the zeros."""
        return self._coefficients()[0]

    @property
    def intercept(self) -> dict[Any, float]:
        """`{target: intercept}`."""
        return self._coefficients()[1]

    def path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        """The optimal `weights` at each strength, as `alpha_max` measures it. Nothing changes."""
        return self._path(alphas)
