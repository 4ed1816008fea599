"""What the linear and additive models share."""

import copy
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, params, values
from streamlearn._core.batch import Batch
from streamlearn._core.learner import Learner
from streamlearn._core.workers import Workers
from streamlearn.linear_model._sparse import explanation, sharded
from streamlearn.linear_model._sparse.exact_form import ExactForm
from streamlearn.linear_model._sparse.form import Form
from streamlearn.linear_model._sparse.newton_form import NewtonForm
from streamlearn.linear_model._sparse.rivals import Rivals
from streamlearn.linear_model._sparse.settings import SOLVERS, Settings, checked_forgetting
from streamlearn.linear_model._sparse.state import LinearState
from streamlearn.optim import Report
from streamlearn.optim._batch import Array
from streamlearn.optim._problem import METHODS, MOST_ITERATIONS, TOLERANCE, Effort
from streamlearn.penalties import L1, Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import checked

Sample = Mapping[Any, Any] | NDArray[Any]
Weights = dict[Hashable, float]


class _Penalised(Learner):
    """A model over a `LinearState`."""

    _state: LinearState
    _outputs_are = "targets"

    def _table(self, X: Any) -> frames.Table:
        return frames.to_rows(X, self._state.features)

    def _batch(self, X: Any) -> Batch:
        return frames.to_batch(X, self._state.features)

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], Array]:
        """The outputs' names and the targets, as `LinearState.learn_many` takes them."""
        raise NotImplementedError

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one sample weight a row, or one for all."""
        batch = self._batch(X)
        n = len(batch)
        self._state.learn_many(batch, *self._target_table(y, n), frames.to_weights(w, n))

    @property
    def chosen_alpha(self) -> float:
        """The strength in force: the one given, or the model's choice. In a sum, the first's."""

        def read(form: Form) -> float:
            penalty = form.fixed_penalty() if form.n_rows() else form.settings.penalty
            return next((part.alpha or 0.0 for part in protocol.with_strengths(penalty)), 0.0)

        return self._state.visit(read)

    @property
    def chosen_forgetting(self) -> float:
        """The `forgetting` in force: the one given, or the model's choice."""
        return self._state.visit(lambda form: form.settings.forgetting)

    @property
    def wild_counts(self) -> dict[Hashable, int]:
        """How many of each feature's values were wild, and so counted as missing."""
        return self._state.wild_counts()

    def _learned(self) -> dict[str, int]:
        return dict(zip(("rows", "features", self._outputs_are), self._state.sizes(), strict=True))

    def _merge(self, models: list[Self]) -> None:
        if models:
            self._state.merge([model.clone(include_attributes=True)._state for model in models])


class _SparseLinear(_Penalised):
    loss: str

    def _settings(
        self,
        penalty: Penalty | None,
        solver: str,
        standardize: bool,
        forgetting: float | str,
        max_features: int,
        learning_rate: float | None,
        nominal_attributes: Any,
    ) -> Settings:
        """Check and store the parameters that all have. `loss` must be set."""
        self.penalty = checked(penalty)
        self.solver = params.choice("solver", solver, SOLVERS)
        self.standardize = params.flag("standardize", standardize)
        self.forgetting, memories = checked_forgetting(forgetting)
        self.max_features = params.integer("max_features", max_features)
        self.learning_rate = learning_rate
        if learning_rate is not None:
            self.learning_rate = params.real("learning_rate", learning_rate, 1e-9, 1e9)
        self.nominal_attributes = params.nominal(nominal_attributes)
        if self.loss == "hinge" and solver == "covariance":
            raise ValueError('solver="covariance" needs a smooth loss: use loss="logistic"')
        return Settings(
            L1() if penalty is None else copy.copy(penalty),
            self.loss,
            "ftrl" if self.loss == "hinge" else self.solver,
            standardize=self.standardize,
            memories=memories,
            rate=self.learning_rate,
            max_features=self.max_features,
            nominal=self.nominal_attributes,
        )

    def _open(self, settings: Settings) -> None:
        kind = ExactForm if settings.loss == "squared" else NewtonForm
        advice = 'use solver="ftrl" or "auto", whose memory follows the number of features'
        self._state = LinearState(
            settings,
            None if settings.solver == "ftrl" else kind,
            advice if settings.solver == "covariance" else None,
        )

    def _shown(self, form: Form, columns: Array) -> Array:
        """Weights or intercepts, whose last axis is the outputs, as the user sees them."""
        return columns

    def _named(self, form: Form, weights: Array) -> dict[Any, Weights]:
        """`{output: {feature: weight}}`, without the zeros."""
        names, slots, result = form.features.names(), form.features.slots(), {}
        weights = self._shown(form, weights)
        for output, k in _outputs(form):
            column = weights[slots, k]
            kept = np.flatnonzero(column)
            result[output] = dict(zip([names[j] for j in kept], column[kept].tolist(), strict=True))
        return result

    def _weights(self) -> dict[Any, Weights]:
        return self._state.visit(lambda form: self._named(form, form.coefficients()[0]))

    def _intercepts(self) -> dict[Any, float]:
        def read(form: Form) -> dict[Any, float]:
            intercepts = self._shown(form, form.coefficients()[1]).tolist()
            return {name: intercepts[k] for name, k in _outputs(form)}

        return self._state.visit(read)

    def _explained(self, x: Sample, decimals: int) -> dict[Any, tuple[float, str]]:
        """Each output's score for a row, and the table of its terms."""
        decimals = params.integer("decimals", decimals, 0, 100)

        def explain(form: Form, row: dict[int, float]) -> dict[Any, tuple[float, str]]:
            weights, intercepts = (self._shown(form, part) for part in form.coefficients())
            cells = explanation.cells(form.features, x, row)
            return {
                name: explanation.of_line(
                    cells, weights[:, k], float(intercepts[k]), form.fills(k), decimals
                )
                for name, k in _outputs(form)
            }

        return self._state.visit_row(x, explain)

    def _on_covariances(self, what: str, function: Callable[[Rivals, Any], Any]) -> Any:
        def on_rivals(rivals: Rivals) -> Any:
            if (form := rivals.covariance_form()) is None:
                reason = "was asked for" if self.solver == "ftrl" else "took over as the model grew"
                reason = "is the only one for this loss" if self.loss == "hinge" else reason
                raise ValueError(f'{what} needs solver="covariance", but FTRL {reason}')
            return function(rivals, form)

        return self._state.visit_rivals(on_rivals)

    def solve(
        self, method: str = "auto", tol: float = TOLERANCE, max_iter: int = MOST_ITERATIONS
    ) -> Report:
        """Move the weights to the optimum for all the rows seen, and report how close they came.

        That is exact for the squared loss. Any other loss is exact for the first 512 rows, and
        later ones count by their quadratic approximations. `parallel.minimize` goes all the way.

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

        def solve(rivals: Rivals, form: Any) -> Report:
            rivals.renew_correlations()
            report: Report = form.solve(effort)
            rivals.prefer_covariances()
            return report

        report: Report = self._on_covariances("solve", solve)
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
        return self._on_covariances(
            "alpha_max", lambda _, form: form.alpha_max() if form.has_weights else 0.0
        )

    def _path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        strengths = [params.real("each of alphas", alpha) for alpha in alphas]

        def walk(_: Rivals, form: Any) -> list[dict[Any, Weights]]:
            if not form.has_weights:
                return [{name: {} for name in form.outputs.names()} for _ in strengths]
            return [self._named(form, weights) for weights in form.path(strengths)]

        return self._on_covariances("path", walk)

    def _check_has_optimum(self) -> None:
        advice = "there is no smooth batch loss to minimise: use {}, or parallel.learn"
        if self.loss == "hinge":
            raise ValueError("with loss='hinge' " + advice.format("loss='logistic'"))
        if self.forgetting != 1:
            raise ValueError(
                f"with forgetting={self.forgetting!r} " + advice.format("forgetting=1")
            )

    def _minimize(self, workers: Workers, tol: float, max_iter: int) -> Report | None:
        return sharded.minimize(self, workers, tol, max_iter)


def _outputs(form: Form) -> list[tuple[Hashable, int]]:
    """Their names and columns, in order of arrival."""
    return list(zip(form.outputs.names(), form.outputs.slots().tolist(), strict=True))


def to_weight(w: Any) -> float:
    return w if type(w) is float and 0 <= w <= values.LARGEST else values.to_weight(w)
