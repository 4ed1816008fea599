"""What the four sparse linear models share."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, params, values
from streamlearn._core.batch import Batch
from streamlearn._core.learner import Learner
from streamlearn._core.workers import Workers
from streamlearn.linear_model._sparse import sharded
from streamlearn.linear_model._sparse.form import Form
from streamlearn.linear_model._sparse.objective import Objective, Optimum
from streamlearn.linear_model._sparse.settings import Settings
from streamlearn.linear_model._sparse.state import LinearState
from streamlearn.optim import Report
from streamlearn.penalties import L1, Penalty
from streamlearn.penalties._base import checked

Sample = Mapping[Any, Any]
Weights = dict[Hashable, float]


class _SparseLinear(Learner):
    _state: LinearState

    def _settings(
        self,
        penalty: Penalty | None,
        standardize: bool,
        forgetting: float,
        max_features: int,
        learning_rate: float | None,
    ) -> Settings:
        """Check and store the parameters that all have."""
        self.penalty = checked(penalty)
        self.standardize = params.flag("standardize", standardize)
        self.forgetting = params.real("forgetting", forgetting, 0, 1, above=True)
        self.max_features = params.integer("max_features", max_features)
        self.learning_rate = learning_rate
        if learning_rate is not None:
            self.learning_rate = params.real("learning_rate", learning_rate, 1e-9, 1e9)
        return Settings(
            L1() if penalty is None else copy.copy(penalty),
            standardize=self.standardize,
            forgetting=self.forgetting,
            rate=self.learning_rate,
            max_features=self.max_features,
        )

    def _table(self, X: Any) -> frames.Table:
        return frames.to_table(X)

    def _batch(self, X: Any) -> Batch:
        return Batch(*self._table(X))

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], NDArray[np.float64]]:
        """The outputs' names and the targets, as `LinearState.learn_many` takes them."""
        raise NotImplementedError

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one sample weight a row, or one for all."""
        batch = self._batch(X)
        n = len(batch)
        self._state.learn_many(batch, *self._target_table(y, n), frames.to_weights(w, n))

    def _coefficients(self) -> tuple[dict[Any, Weights], dict[Any, float]]:
        def read(form: Form) -> tuple[dict[Any, Weights], dict[Any, float]]:
            weights, intercepts = form.coefficients()
            by_output = {name: float(intercepts[k]) for name, k in slots_of(form.outputs)}
            return named(form, weights), by_output

        return self._state.visit(read)

    def _objective(self) -> Objective:
        """The batch problem over this model's features, outputs, scales and strengths."""
        return self._state.visit(Objective)

    def _adopt(self, optimum: Optimum) -> None:
        """Move to what `_objective().minimize` found. The model must not have learned since."""
        self._state.visit(lambda form: form.set_coefficients(*optimum))

    def _check_has_optimum(self) -> None:
        for name, needed in ("loss", "logistic"), ("forgetting", 1):
            if (value := getattr(self, name, needed)) != needed:
                raise ValueError(
                    f"with {name}={value!r} there is no smooth batch loss to minimise: use "
                    f"{name}={needed!r}, or parallel.learn"
                )

    def _minimize(self, workers: Workers, tol: float, max_iter: int) -> Report | None:
        return sharded.minimize(self, workers, tol, max_iter)

    def _merge(self, models: list[Self]) -> None:
        if models:
            self._state.merge([model.clone(include_attributes=True)._state for model in models])


def to_weight(w: Any) -> float:
    return w if type(w) is float and 0 <= w <= values.LARGEST else values.to_weight(w)


def slots_of(index: Any) -> list[tuple[Hashable, int]]:
    return list(zip(index.names(), index.slots().tolist(), strict=True))


def named(form: Form, weights: NDArray[np.float64]) -> dict[Any, Weights]:
    """`{output: {feature: weight}}`, without the zeros."""
    names, slots = form.features.names(), form.features.slots()
    result = {}
    for output, k in slots_of(form.outputs):
        column = weights[slots, k]
        kept = np.flatnonzero(column)
        result[output] = dict(zip([names[j] for j in kept], column[kept].tolist(), strict=True))
    return result
