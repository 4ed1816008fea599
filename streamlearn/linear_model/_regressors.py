"""Regression under any penalty."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from river import base
from river.conf import Interval

from streamlearn._core import frames, params, values
from streamlearn._core.batch import Batch
from streamlearn.linear_model._base import Sample, Weights, _SparseLinear, _Tuned
from streamlearn.linear_model._model import explanation, targets
from streamlearn.linear_model._model import pairs as products
from streamlearn.linear_model._model.state import Question
from streamlearn.linear_model._model.targets import TARGET
from streamlearn.linear_model._solvers.settings import REGRESSION_LOSSES
from streamlearn.optim._batch import Array
from streamlearn.penalties import Penalty


class _Regression(_Tuned):
    """The losses and intervals of every regressor."""

    pairs: list[products.Pair] | None = None

    def _row(self, x: Sample) -> Sample:
        return products.extended_row(x, self.pairs, self._state.features) if self.pairs else x

    def _set_loss(self, loss: str, quantile: float, confidence_level: float) -> None:
        self.loss = params.choice("loss", loss, REGRESSION_LOSSES)
        self.quantile = params.share("quantile", quantile)
        self.confidence_level = params.share("confidence_level", confidence_level)
        if self.quantile != 0.5 and loss != "quantile":
            raise ValueError(f'quantile={quantile!r} needs loss="quantile", not loss={loss!r}')

    @property
    def _least(self) -> float:
        return 0.0 if self.loss == "poisson" else -np.inf

    def _intervals(self, x: Sample) -> dict[Any, Interval]:
        bounds, least = self._state.intervals_one(x, self.confidence_level), self._least
        return {name: Interval(*(max(end, least) for end in ends)) for name, ends in bounds.items()}

    def _bounds(self, X: Any) -> dict[Any, Array]:
        """For each target, the lower and the upper end of each row's interval."""
        ends, names = self._state.answer_many(
            self._batch(X), Question.INTERVALS, self.confidence_level
        )
        ends = np.maximum(ends, self._least)
        unknown = {TARGET: np.tile([self._least, np.inf], (len(ends), 1))}
        found = {name: ends[:, 2 * k : 2 * k + 2] for k, name in enumerate(names)}
        return found or (unknown if isinstance(self, _OneTarget) else {})


class _OneTarget(_Regression):
    def learn_one(self, x: Sample, y: float, w: float = 1.0) -> None:
        """Learn a row and its target, with sample weight `w`."""
        if self.loss == "poisson" and values.to_target(y) < 0:
            targets.check_counts([None], np.array([[y]], float), False)
        self._state.learn_one(self._row(x) if self.pairs else x, TARGET, y, w)

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], Array]:
        column = frames.to_targets(y, n_rows)[:, None]
        if self.loss == "poisson":
            targets.check_counts([None], column, True)
        return [TARGET], column

    def predict_one(self, x: Sample, with_interval: bool = False) -> Any:
        """The prediction, or an `Interval` that holds the target with `confidence_level`."""
        if with_interval:
            return self._intervals(self._row(x)).get(TARGET, Interval(self._least, np.inf))
        return self._state.score_one(self._row(x) if self.pairs else x)

    def predict_many(self, X: Any, with_interval: bool = False) -> Any:
        """`predict_one` for each row. Intervals come as the two columns "lower" and "upper"."""
        if with_interval:
            return frames.frame_like(X, self._bounds(X)[TARGET], ["lower", "upper"])
        return frames.series_like(X, self._state.answer_many(self._batch(X))[0].sum(axis=1))

    def _learned(self) -> dict[str, int]:
        return dict(zip(("rows", "features"), self._state.sizes(), strict=False))


class _LinearRegression(_SparseLinear, _Regression):
    def __init__(
        self,
        penalty: Penalty | None = None,
        solver: str = "auto",
        standardize: bool = True,
        forgetting: float | str | None = None,
        pairs: Iterable[tuple[Any, Any]] | None = None,
        pair_alpha: float | None = None,
        max_features: int = 1_000_000,
        learning_rate: float | None = None,
        loss: str = "squared",
        quantile: float = 0.5,
        nominal_attributes: Any = None,
        confidence_level: float = 0.95,
    ) -> None:
        self._set_loss(loss, quantile, confidence_level)
        settings = self._settings(
            penalty,
            solver,
            standardize,
            forgetting,
            max_features,
            learning_rate,
            nominal_attributes,
        )
        self.pairs = None if pairs is None else products.checked_pairs(pairs, settings.nominal)
        self.pair_alpha = None if pair_alpha is None else params.real("pair_alpha", pair_alpha)
        if self.pair_alpha is not None:
            if not self.pairs:
                raise ValueError("pair_alpha needs pairs, a list of (feature, feature)")
            whole = products.with_own_strength(settings.penalty, self.pairs, self.pair_alpha)
            settings = settings._replace(penalty=whole)
        joint = not isinstance(self, base.MultiTargetRegressor)
        self._open(settings._replace(joint=joint, quantile=self.quantile))

    def _table(self, X: Any) -> frames.Table:
        table = super()._table(X)
        return products.extended_table(*table, self.pairs) if self.pairs else table

    def _batch(self, X: Any) -> Batch:
        if not self.pairs:
            return super()._batch(X)
        return products.extended_batch(X, self.pairs, self._state.features)


class SparseRegressor(_LinearRegression, _OneTarget, base.MiniBatchRegressor):
    """Linear regression with exact zeros: it minimises `mean(loss(y, b + w·x)) + penalty(w)`.

    It needs no scaler and no tuning. With the squared loss, `(y - b - w·x)² / 2`, one pass and
    `solve()` give the batch optimum, and between calls to `solve()` the weights follow it closely.

    Parameters
    ----------
    penalty
        Any of `streamlearn.penalties`, or a sum. None is an `L1` whose strength comes from the
        stream.
    solver
        "covariance" costs the square of the number of features a row. It holds at most 5,000, or
        more while the rows are few. "ftrl" (McMahan, 2011) costs a row's non-zeros. "auto" starts
        with the first, and hands over to the second past 2,048 features, or 568 for another loss
        than the squared.
    standardize
        Whether the penalty sees each weight times its feature's deviation, so that units do not
        matter. Either way, `weights` is in raw units and no scale can make learning diverge.
    forgetting
        What each row multiplies the weight of the earlier ones by: 0.999 remembers about the last
        1,000. "auto" counts all rows alike, and adds a correction that follows the latest ones for
        as long as that clearly predicts better. None is "auto", but 1 where the optimum is
        promised: if the penalty has all its strengths, or with `solver="covariance"`.
    pairs
        `(a, b)` tuples. The product of each becomes a further feature, named `(a, "*", b)`.
    pair_alpha
        The lasso strength of the products. With None they are penalised like any other feature.
    max_features
        Past this many features, FTRL evicts the least useful ones.
    learning_rate
        FTRL's. None sets it from the length of the rows.
    loss
        "squared" predicts the mean. "huber" does too, but outliers pull it less. "poisson" predicts
        `exp(b + w·x)`, for counts and other targets that are never negative. "quantile" predicts
        the value below which the share `quantile` of the targets lie.
    quantile
        For `loss="quantile"`.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.
    confidence_level
        The share of targets that `predict_one(x, with_interval=True)` aims to cover.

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

    def debug_one(self, x: Sample, decimals: int = 5) -> str:
        """A table of the terms that add up to the prediction, or with "poisson" to its log."""
        return self._explained(self._row(x), decimals).get(TARGET, (0.0, ""))[1]

    @property
    def weights(self) -> Weights:
        """`{feature: weight}`, in raw units, without the zeros. A category is `(column, value)`."""
        return self._weights().get(TARGET, {})

    @property
    def intercept(self) -> float:
        """The prediction for a row of zeros, or with "poisson" its log."""
        return self._intercepts().get(TARGET, 0.0)

    def path(self, alphas: Iterable[float]) -> list[Weights]:
        """The optimal `weights` at each strength, as `alpha_max` measures it. Nothing changes."""
        return [weights.get(TARGET, {}) for weights in self._path(alphas)]


class SparseMultiTargetRegressor(_LinearRegression, base.MultiTargetRegressor):
    """Several regressions under one penalty, which can tie their weights together.

    A row may lack some targets, or give them as None or NaN. The covariance solver then takes each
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
        given = targets.to_targets(y, False)
        if self.loss == "poisson":
            targets.check_counts(list(given), np.array([list(given.values())]), False)
        self._state.learn_targets(self._row(x), given, values.to_weight(w))

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], Array]:
        names, table = targets.to_target_table(y, n_rows, False)
        if self.loss == "poisson":
            targets.check_counts(names, table, True)
        return names, table

    def predict_one(self, x: Sample, with_interval: bool = False) -> dict[Any, Any]:
        """`{target: value}`, or `{target: Interval}`."""
        x = self._row(x)
        return self._intervals(x) if with_interval else self._state.scores_one(x)

    def debug_one(self, x: Sample, decimals: int = 5) -> str:
        """For each target, a table of the terms that add up to its prediction."""
        return explanation.titled("Target", self._explained(self._row(x), decimals))

    def predict_many(self, X: Any, with_interval: bool = False) -> Any:
        """`predict_one` for each row, with the targets in order of arrival.

        Intervals come as `{target: the two columns "lower" and "upper"}`.
        """
        if with_interval:
            bounds = self._bounds(X).items()
            return {name: frames.frame_like(X, ends, ["lower", "upper"]) for name, ends in bounds}
        return frames.frame_like(X, *self._state.answer_many(self._batch(X)))

    @property
    def weights(self) -> dict[Any, Weights]:
        """`{target: {feature: weight}}`, in raw units, without the zeros."""
        return self._weights()

    @property
    def intercept(self) -> dict[Any, float]:
        """`{target: intercept}`."""
        return self._intercepts()

    def path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        """The optimal `weights` at each strength, as `alpha_max` measures it. Nothing changes."""
        return self._path(alphas)
