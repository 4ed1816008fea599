"""What the linear and additive models share."""

import copy
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, params
from streamlearn._core.batch import Batch
from streamlearn._core.learner import Learner
from streamlearn._core.workers import Workers
from streamlearn.linear_model._model import explanation, sharded
from streamlearn.linear_model._model.explanation import Terms
from streamlearn.linear_model._model.state import LinearState
from streamlearn.linear_model._solvers.gradient import GradientSolver
from streamlearn.linear_model._solvers.interface import BaseSolver
from streamlearn.linear_model._solvers.quadratic import QuadraticSolver
from streamlearn.linear_model._solvers.settings import SOLVERS, Settings, checked_forgetting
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
    def wild_counts(self) -> dict[Hashable, int]:
        """How many values of each feature, and of the target, lay far outside its usual range."""
        return self._state.wild_counts()

    def _learned(self) -> dict[str, int]:
        return dict(zip(("rows", "features", self._outputs_are), self._state.sizes(), strict=True))

    def _merge(self, models: list[Self]) -> None:
        if models:
            self._state.merge([model.clone(include_attributes=True)._state for model in models])


class _Tuned(_Penalised):
    """One that may choose its own strength and memory."""

    @property
    def chosen_alpha(self) -> float:
        """The strength in force: the one given, or the model's choice. In a sum, the first's."""

        def read(solver: BaseSolver) -> float:
            penalty = solver.fixed_penalty() if solver.n_rows else solver.settings.penalty
            return next((part.alpha or 0.0 for part in protocol.with_strengths(penalty)), 0.0)

        return self._state.visit(read)

    @property
    def chosen_forgetting(self) -> float:
        """The `forgetting` in force: the one given, or the model's choice."""
        return self._state.visit(lambda solver: solver.memory)


class _SparseLinear(_Tuned):
    loss: str

    def _settings(
        self,
        penalty: Penalty | None,
        solver: str,
        standardize: bool,
        forgetting: float | str | None,
        max_features: int,
        learning_rate: float | None,
        nominal_attributes: Any,
    ) -> Settings:
        """Check and store the parameters that all have. `loss` must be set."""
        self.penalty = checked(penalty)
        self.solver = params.choice("solver", solver, SOLVERS)
        self.standardize = params.flag("standardize", standardize)
        self.forgetting = checked_forgetting(forgetting)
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
            rate=self.learning_rate,
            max_features=self.max_features,
            nominal=self.nominal_attributes,
        )

    def _open(self, settings: Settings) -> None:
        advice = 'use solver="ftrl" or "auto", whose memory follows the number of features'
        self._state = LinearState(
            settings.with_forgetting(self.forgetting),
            GradientSolver if settings.solver == "ftrl" else QuadraticSolver,
            advice if settings.solver == "covariance" else None,
        )

    def _shown(self, solver: BaseSolver, columns: Array) -> Array:
        """Weights or intercepts, whose last axis is the outputs, as the user sees them."""
        return columns

    def _named(self, solver: BaseSolver, weights: Array) -> dict[Any, Weights]:
        """`{output: {feature: weight}}`, without the zeros."""
        names, slots, result = solver.features.names(), solver.features.slots(), {}
        weights = self._shown(solver, weights)
        for output, k in _outputs(solver):
            column = weights[slots, k]
            kept = np.flatnonzero(column)
            result[output] = dict(zip([names[j] for j in kept], column[kept].tolist(), strict=True))
        return result

    def _weights(self) -> dict[Any, Weights]:
        return self._state.visit(lambda solver: self._named(solver, solver.coefficients()[0]))

    def _intercepts(self) -> dict[Any, float]:
        def read(solver: BaseSolver) -> dict[Any, float]:
            intercepts = self._shown(solver, solver.coefficients()[1]).tolist()
            return {name: intercepts[k] for name, k in _outputs(solver)}

        return self._state.visit(read)

    def _explained(self, x: Sample, decimals: int) -> dict[Any, tuple[float, str]]:
        """Each output's score for a row, and the table of its terms."""
        decimals = params.integer("decimals", decimals, 0, 100)

        def explain(solver: BaseSolver, row: dict[int, float], terms: Terms) -> Any:
            weights, intercepts = (self._shown(solver, part) for part in solver.coefficients())
            terms = {
                name: self._shown(solver, solver.by_output(own)) for name, own in terms.items()
            }
            cells, fills = explanation.cells(solver.features, x, row, terms), solver.fills()
            return {
                name: explanation.of_line(
                    cells, k, weights[:, k], float(intercepts[k]), fills, decimals
                )
                for name, k in _outputs(solver)
            }

        return self._state.visit_row(x, explain)

    def _on_covariances(self, what: str, function: Callable[[QuadraticSolver], Any]) -> Any:
        def if_quadratic(solver: BaseSolver) -> Any:
            if not isinstance(solver, QuadraticSolver):
                reason = "was asked for" if self.solver == "ftrl" else "took over as the model grew"
                reason = "is the only one for this loss" if self.loss == "hinge" else reason
                raise ValueError(f'{what} needs solver="covariance", but FTRL {reason}')
            return function(solver)

        return self._state.visit(if_quadratic)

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

        def solve(solver: QuadraticSolver) -> Report:
            self._state.renew_correlations()
            return solver.solve(effort)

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
            "alpha_max", lambda solver: solver.alpha_max() if solver.width * solver.n_rows else 0.0
        )

    def _path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        strengths = [params.real("each of alphas", alpha) for alpha in alphas]

        def walk(solver: QuadraticSolver) -> list[dict[Any, Weights]]:
            if not solver.width * solver.n_rows:
                return [{name: {} for name in solver.outputs.names()} for _ in strengths]
            return [self._named(solver, weights) for weights in solver.path(strengths)]

        return self._on_covariances("path", walk)

    def _check_has_optimum(self) -> None:
        advice = "there is no smooth batch loss to minimise: use {}, or parallel.learn"
        if self.loss == "hinge":
            raise ValueError("with loss='hinge' " + advice.format("loss='logistic'"))
        if self.forgetting not in (1, None):
            raise ValueError(
                f"with forgetting={self.forgetting!r} " + advice.format("forgetting=1")
            )

    def _minimize(self, workers: Workers, tol: float, max_iter: int) -> Report | None:
        return sharded.minimize(self, workers, tol, max_iter)


def _outputs(solver: BaseSolver) -> list[tuple[Hashable, int]]:
    """Their names and columns, in order of arrival."""
    return list(zip(solver.outputs.names(), solver.outputs.slots().tolist(), strict=True))
